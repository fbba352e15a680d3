#include "runtime/forks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "runtime/error.h"

/* A bitmap needs no lock, which another thread might hold during a fork. Its untouched pages take
 * no memory. */
enum {
	MAX_FDS = 1 << 20
};
static _Atomic uint64_t owned[MAX_FDS / 64];

unsigned fork_generation;
static int watch_status;

static void on_fork_in_child(void)
{
	fork_generation++;
	for (size_t i = 0; i < COUNT_OF(owned); i++) {
		if (!atomic_load(&owned[i]))
			continue;
		for (uint64_t bits = atomic_exchange(&owned[i], 0); bits; bits &= bits - 1)
			close((int)i * 64 + __builtin_ctzll(bits));
	}
}

static void install_handler(void)
{
	watch_status = -pthread_atfork(NULL, NULL, on_fork_in_child);
}

int forks_watch(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, install_handler);
	return watch_status < 0 ? fail(watch_status, "cannot install a fork handler") : 0;
}

int fd_own(int fd)
{
	if (fd >= 0 && fd < MAX_FDS)
		atomic_fetch_or(&owned[fd / 64], UINT64_C(1) << fd % 64);
	return fd;
}

void fd_disown(int fd)
{
	if (fd >= 0 && fd < MAX_FDS)
		atomic_fetch_and(&owned[fd / 64], ~(UINT64_C(1) << fd % 64));
}

void fd_close(int fd)
{
	fd_disown(fd);
	if (fd >= 0)
		close(fd);
}
