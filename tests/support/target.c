#include "target.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "program.h"
#include "scenario.h"
#include "system.h"

static int shared_create(struct shared **shared)
{
	int fd = memfd_create("target", MFD_CLOEXEC);

	cr_assert_geq(fd, 0);
	assert_ok(ftruncate(fd, sizeof(**shared)));
	*shared = mmap(NULL, sizeof(**shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	cr_assert_neq(*shared, MAP_FAILED);
	return fd;
}

static void target_free(void *arg)
{
	struct target *target = arg;

	if (target->pid)
		target_finish(target);
	munmap(target->shared, sizeof(*target->shared));
}

struct target *target_spawn_program(const char *program, const char *address, const char *settings,
				    int orders_fd)
{
	const char *argv[] = {program, address, settings ? settings : "", NULL};
	struct target *target = buffer_new(sizeof(*target));
	int shared_fd = shared_create(&target->shared);
	int ready[2];

	assert_ok(pipe2(ready, O_CLOEXEC));
	const int fds[] = {STDIN_FILENO,
			   STDOUT_FILENO,
			   STDERR_FILENO,
			   [TARGET_SHARED_FD] = shared_fd,
			   [TARGET_READY_FD] = ready[1],
			   [TARGET_ORDERS_FD] = orders_fd};
	target->pid = process_spawn(argv, fds, LENGTH(fds) - (orders_fd < 0));
	target->ready_fd = ready[0];
	target->listens_at = address;
	close(ready[1]);
	close(shared_fd);
	defer(target_free, target);
	return target;
}

struct target *target_spawn(const char *address, const char *settings)
{
	return target_spawn_program(TARGET_PROGRAM, address, settings, -1);
}

static void map_allocated_memory(const struct target *target)
{
	int fd = open(text_new("/proc/%d/fd/%d", target->pid, target->shared->memfd),
		      O_RDWR | O_CLOEXEC);

	cr_assert_neq(mmap(target->shared->memory, TARGET_MEMORY, PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_FIXED, fd, 0),
		      MAP_FAILED);
	close(fd);
}

void target_await_ready(struct target *target)
{
	int host_len = (int)(strrchr(target->listens_at, ':') - target->listens_at);
	char ready;

	cr_assert_eq(TEMP_FAILURE_RETRY(read(target->ready_fd, &ready, 1)), 1,
		     "the target did not start");
	close(target->ready_fd);
	if (target->shared->memfd)
		map_allocated_memory(target);
	target->address = text_new("%.*s:%d", host_len, target->listens_at, target->shared->port);
}

struct target *target_start(const char *address, const char *settings)
{
	struct target *target = target_spawn(address, settings);

	target_await_ready(target);
	return target;
}

static int signal_and_wait(const struct target *target, int number, int wait_options)
{
	int status = 0;

	cr_assert_gt(target->pid, 0, "the target is gone");
	assert_ok(kill(target->pid, number));
	cr_assert_eq(TEMP_FAILURE_RETRY(waitpid(target->pid, &status, wait_options)), target->pid);
	return status;
}

void target_stop(struct target *target)
{
	int status = signal_and_wait(target, SIGSTOP, WUNTRACED);

	cr_assert(WIFSTOPPED(status), "the target has ended, with wait status %#x", status);
}

void target_resume(struct target *target)
{
	int status = signal_and_wait(target, SIGCONT, WCONTINUED);

	cr_assert(WIFCONTINUED(status), "the target has ended, with wait status %#x", status);
}

void target_kill(struct target *target)
{
	int status = signal_and_wait(target, SIGKILL, 0);

	remove_shm_files(target->pid);
	target->pid = 0;
	cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL,
		  "the target had ended before, with wait status %#x", status);
}

void target_finish(struct target *target)
{
	size_t files_left;
	int status;

	cr_assert_gt(target->pid, 0, "the target is gone");
	assert_ok(kill(target->pid, SIGCONT));
	status = signal_and_wait(target, SIGTERM, 0);
	files_left = remove_shm_files(target->pid);
	target->pid = 0;
	cr_assert_eq(status, 0, "the target ended with wait status %#x", status);
	assert_equal(files_left, 0);
}
