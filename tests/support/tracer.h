/* Counts the system calls of a process's main thread: this process's, or a target's. */
#ifndef TESTS_TRACER_H
#define TESTS_TRACER_H

#include <stddef.h>
#include <sys/types.h>

struct tracer;

/* Skips the test where ptrace is forbidden. */
struct tracer *tracer_start(pid_t pid);
/* Stops tracing, and returns the count. */
size_t tracer_finish(struct tracer *tracer);

#endif
