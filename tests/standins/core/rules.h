/* What every entry point of a stand-in begins with, and the verdict on its caller. */
#pragma once

#include <stddef.h>

#include "../standin.h"

#define EXPORT __attribute__((visibility("default")))

/* Holds the one lock of all stand-ins until the function returns, and names it in a violation. */
#define ENTER() __attribute__((cleanup(call_end), unused)) int call = call_begin(__func__)
/* The same for a NIC or a test, which make no driver calls. */
#define LOCK() __attribute__((cleanup(call_end), unused)) int call = lock_begin(__func__)

int call_begin(const char *name);
int lock_begin(const char *name);
void call_end(const int *call);

_Noreturn void standin_violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define REQUIRE(condition, ...) ((condition) ? (void)0 : standin_violation(__VA_ARGS__))

bool caller_is_application(void);
void require_application(void);
void require_leave_to_wait(void);

struct standin_board *standin_board(void);
bool switch_strikes(atomic_uint *countdown);
bool call_is_doomed(void);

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

/* Aborts rather than fail. */
void *standin_allocate(size_t size);

static inline void *pointer_to(uint64_t address)
{
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}
