/* What the benchmark programs share: two pinned processes, clocks, and giving up. */
#ifndef BENCHMARKS_HARNESS_H
#define BENCHMARKS_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	NS_PER_US = 1000,
	NS_PER_MS = 1000000,
	/* The untimed start of a run lasts this fraction of the timed part. */
	WARMUP_DIVISOR = 4,
};

struct server_process {
	pid_t pid;
	int port;
};

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));

uint64_t now_ns(void);
uint64_t cpu_ns(void);
double per_second(uint64_t count, uint64_t elapsed_ns);
uint64_t parse_number(const char *text);

/* Zeroed, page-aligned, and kept until the process ends. */
void *allocate(size_t count, size_t size);

/* Sorts the values. */
uint64_t percentile(uint64_t *values, size_t count, unsigned percent);

/* Runs serve in a child on the first allowed core, moves the caller to the second unless they are
 * to share one, and waits for the child's server_announce. The child never outlives the caller. */
struct server_process server_start(void (*serve)(const void *arg), const void *arg, bool one_core);
void server_announce(int port);
void server_await_exit(struct server_process server);

#endif
