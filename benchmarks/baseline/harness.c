#include "harness.h"

#include <ctype.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int port_pipe[2];

void die(const char *format, ...)
{
	va_list arguments;

	fprintf(stderr, "%s: ", program_invocation_short_name);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	_exit(EXIT_FAILURE);
}

uint64_t now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000 * NS_PER_MS + (uint64_t)time.tv_nsec;
}

double per_second(uint64_t count, uint64_t elapsed_ns)
{
	return (double)count * 1e9 / (double)elapsed_ns;
}

uint64_t parse_number(const char *text)
{
	char *end;
	uint64_t number = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || number > UINT32_MAX)
		die("'%s' is not a whole number below 2^32", text);
	return number;
}

void *allocate(size_t count, size_t size)
{
	void *memory = MAP_FAILED;
	size_t len;

	if (!__builtin_mul_overflow(count, size, &len))
		memory =
			mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		die("cannot allocate %zu times %zu bytes", count, size);
	return memory;
}

static void pin_to_allowed_core(int nth)
{
	cpu_set_t cores;

	if (sched_getaffinity(0, sizeof cores, &cores) < 0)
		die("cannot list the cores: %s", strerror(errno));
	for (int core = 0; core < CPU_SETSIZE; core++) {
		if (!CPU_ISSET(core, &cores) || nth-- > 0)
			continue;
		CPU_ZERO(&cores);
		CPU_SET(core, &cores);
		if (sched_setaffinity(0, sizeof cores, &cores) < 0)
			die("cannot move to core %d: %s", core, strerror(errno));
		return;
	}
	die("this needs two cores");
}

void pin_client(void)
{
	pin_to_allowed_core(1);
}

struct server_process server_start(void (*serve)(void))
{
	struct server_process server;
	pid_t client = getpid();

	if (pipe(port_pipe) < 0)
		die("cannot make a pipe: %s", strerror(errno));
	server.pid = fork();
	if (server.pid < 0)
		die("cannot start the server: %s", strerror(errno));
	if (server.pid == 0) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != client)
			_exit(EXIT_FAILURE);
		pin_to_allowed_core(0);
		serve();
		_exit(EXIT_SUCCESS);
	}
	close(port_pipe[1]);
	pin_client();
	if (read(port_pipe[0], &server.port, sizeof server.port) != sizeof server.port)
		die("the server did not start");
	close(port_pipe[0]);
	return server;
}

void server_announce(int port)
{
	if (write(port_pipe[1], &port, sizeof port) < 0)
		die("cannot tell the client the port: %s", strerror(errno));
}

void server_await_exit(struct server_process server)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(server.pid, &status, 0)) < 0 || status != 0)
		die("the server failed");
}
