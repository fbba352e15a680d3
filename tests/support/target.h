/* A target: another process, which serves protocol.h. It dies with the test. Unless it was killed,
 * it must exit cleanly at the end of the scenario, so a sanitizer's report in it fails the test. */
#ifndef TESTS_TARGET_H
#define TESTS_TARGET_H

#include <sys/types.h>

#include "protocol.h"

struct target {
	pid_t pid; /* 0 once it is gone. */
	struct shared *shared;
	int ready_fd;
	const char *listens_at;
	const char *address; /* With the port that it got. */
};

/* Starts a target that listens at "host:port" and inherits the environment, stderr and network
 * namespace. target_spawn returns before it listens, and target_await_ready waits for that. */
struct target *target_start(const char *address, const char *settings);
struct target *target_spawn(const char *address, const char *settings);
void target_await_ready(struct target *target);
/* target_spawn for another build of the target. orders_fd becomes its TARGET_ORDERS_FD, unless -1.
 */
struct target *target_spawn_program(const char *program, const char *address, const char *settings,
				    int orders_fd);

/* Each returns once the signal has taken effect. */
void target_stop(struct target *target);
void target_resume(struct target *target);
void target_kill(struct target *target);
/* Has it close its runtime and exit. */
void target_finish(struct target *target);

#endif
