/* A target is a child process that serves protocol.h. Unless the test kills the target, the target
 * must exit cleanly at the end of the scenario. A sanitizer's report in the target therefore fails
 * the test. */
#ifndef TESTS_TARGET_H
#define TESTS_TARGET_H

#include <sys/types.h>

#include "protocol.h"

struct target {
	pid_t pid; /* 0 once the process has ended. */
	struct shared *shared;
	int ready_fd;
	const char *listens_at;
	const char *address; /* listens_at, with the actual port. */
};

/* Starts a target that listens at "host:port" and inherits the environment, stderr and network
 * namespace. target_spawn returns before the target listens; target_await_ready waits until it
 * does. */
struct target *target_start(const char *address, const char *settings);
struct target *target_spawn(const char *address, const char *settings);
void target_await_ready(struct target *target);
/* target_spawn for another build of the target. orders_fd becomes its TARGET_ORDERS_FD, unless -1.
 */
struct target *target_spawn_program(const char *program, const char *address, const char *settings,
				    int orders_fd);

/* Each function returns once its signal has taken effect. */
void target_stop(struct target *target);
void target_resume(struct target *target);
void target_kill(struct target *target);
/* Makes the target close its runtime, and asserts that the target exits cleanly. */
void target_finish(struct target *target);

#endif
