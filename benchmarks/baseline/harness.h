/* The baseline's support code: two pinned processes, a clock, and fatal errors. */
#ifndef BASELINE_HARNESS_H
#define BASELINE_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	NS_PER_MS = 1000000,
	/* The warm-up lasts the timed part's duration divided by this number. */
	WARMUP_DIVISOR = 4,
};

struct server_process {
	pid_t pid;
	int port;
};

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));

uint64_t now_ns(void);
double per_second(uint64_t count, uint64_t elapsed_ns);
uint64_t parse_number(const char *text);

/* Zeroed, page-aligned, and kept until the process ends. */
void *allocate(size_t count, size_t size);

/* Moves the caller to the second allowed core. */
void pin_client(void);

/* Runs @p serve in a child process on the first allowed core, moves the caller to the second, and
 * waits for the child to call server_announce. The child is killed if the caller exits. */
struct server_process server_start(void (*serve)(void));
void server_announce(int port);
void server_await_exit(struct server_process server);

#endif
