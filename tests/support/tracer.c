#include "tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "program.h"
#include "scenario.h"

/* Shared with the child that does the tracing. */
struct tracer {
	pid_t pid;
	atomic_size_t stops; /* The traced process stops once on entering a system call, and once on
				leaving it. */
};

static _Noreturn void trace(struct tracer *tracer, pid_t pid, int ready_fd)
{
	int status;

	if (ptrace(PTRACE_SEIZE, pid, 0L, (long)PTRACE_O_TRACESYSGOOD) < 0 ||
	    ptrace(PTRACE_INTERRUPT, pid, 0L, 0L) < 0 || write(ready_fd, "", 1) != 1)
		_exit(EXIT_FAILURE);
	while (waitpid(pid, &status, __WALL) == pid && WIFSTOPPED(status)) {
		bool is_syscall = WSTOPSIG(status) == (SIGTRAP | 0x80);
		bool is_signal = !is_syscall && status >> 16 != PTRACE_EVENT_STOP;

		tracer->stops += is_syscall;
		ptrace(PTRACE_SYSCALL, pid, 0L, is_signal ? (long)WSTOPSIG(status) : 0L);
	}
	_exit(EXIT_FAILURE);
}

struct tracer *tracer_start(pid_t pid)
{
	struct tracer *tracer = mmap(NULL, sizeof(*tracer), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int ready[2];
	pid_t child;
	char byte;

	cr_assert_neq(tracer, MAP_FAILED);
	assert_ok(pipe2(ready, O_CLOEXEC));
	prctl(PR_SET_PTRACER, getpid()); /* Under Yama, lets a child trace its parent. */
	child = fork_dependent();
	if (child == 0)
		trace(tracer, pid, ready[1]);
	tracer->pid = child;
	close(ready[1]);
	if (TEMP_FAILURE_RETRY(read(ready[0], &byte, 1)) != 1)
		cr_skip_test("ptrace is forbidden");
	close(ready[0]);
	return tracer;
}

size_t tracer_finish(struct tracer *tracer)
{
	size_t calls = tracer->stops / 2;

	/* The kernel lets the traced process go when its tracer dies. */
	assert_ok(kill(tracer->pid, SIGKILL));
	cr_assert_eq(TEMP_FAILURE_RETRY(waitpid(tracer->pid, NULL, 0)), tracer->pid);
	munmap(tracer, sizeof(*tracer));
	return calls;
}
