/* Macros and helpers that every folder uses. */
#ifndef FABRT_RUNTIME_BASE_H
#define FABRT_RUNTIME_BASE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef container_of /* libfabric has its own */
#define container_of(pointer, type, member)                                                        \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#endif
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* FAST_PATH marks the few functions that every small operation passes through. The compiler inlines
 * everything that they call, except NOINLINE functions, and constant folding removes much of it. */
#define FAST_PATH __attribute__((flatten))
#define NOINLINE __attribute__((noinline))
/* A function that only failures call. The compiler moves those branches out of the way. */
#define COLD __attribute__((cold, noinline))

#define BIT(n) (1U << (n))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* Adds @offset without pointer arithmetic, because @addr may be NULL or a device's address. */
static inline uint8_t *address_plus(const uint8_t *addr, uint64_t offset)
{
	return (uint8_t *)((uintptr_t)addr + offset); /* NOLINT(performance-no-int-to-ptr) */
}

/* Whether [offset, offset + len) lies within [0, size). Cannot overflow. */
static inline bool range_fits(uint64_t offset, uint64_t len, uint64_t size)
{
	return offset <= size && len <= size - offset;
}

#endif
