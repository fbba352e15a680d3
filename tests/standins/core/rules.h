/* The lock that every entry point of a stand-in takes, and the checks on its caller. */
#pragma once

#include <stddef.h>
#include <time.h>

#include "../standin.h"

#define EXPORT __attribute__((visibility("default")))

/* Holds the lock of all stand-ins until the function returns, and records the function's name for
 * violation messages. */
#define ENTER() __attribute__((cleanup(call_end), unused)) int call = call_begin(__func__)
/* Like ENTER, but not counted as a driver call. For a NIC or a test. */
#define LOCK() __attribute__((cleanup(call_end), unused)) int call = lock_begin(__func__)

int call_begin(const char *name);
int lock_begin(const char *name);
void call_end(const int *call);

_Noreturn void standin_violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define REQUIRE(condition, ...) ((condition) ? (void)0 : standin_violation(__VA_ARGS__))

bool caller_is_application(void);
void require_application(void);
void require_may_wait(void);

struct standin_board *standin_board(void);
bool countdown_expires(atomic_uint *countdown);
bool call_must_fail(void);

enum resource {
	RESOURCE_STREAM,
	RESOURCE_EVENT,
	RESOURCE_PIN,
	RESOURCE_CONTEXT,
	RESOURCES,
};

void resource_count(enum resource resource, int change);
/* The depth of the calling thread's stack of CUDA contexts. */
unsigned *contexts_pushed(void);

/* Aborts if there is no memory. */
void *standin_allocate(size_t size);

static inline uint64_t now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline void *pointer_to(uint64_t address)
{
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}
