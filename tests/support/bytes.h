/* Test data: patterns, digests and a cheap stretch of memory longer than 4 GiB. */
#ifndef TESTS_BYTES_H
#define TESTS_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Returns the next pseudo-random number. *state may start at any seed. */
uint64_t random_next(uint64_t *state);

/* Fills the buffer with a pattern that does not repeat and has neither zero nor POISON. A
 * comparison then finds any byte that is misplaced, missing or read too late. */
void pattern_fill(void *to, size_t len, uint64_t seed);
enum {
	POISON = 0xfe,
};

uint64_t digest_of(const void *data, size_t len);
bool bytes_all(const void *data, size_t len, uint8_t value);

/* A vast mapping is made of three chunks of a file: the first at its start, the third at exactly
 * 4 GiB, and the second over and over between them. An offset cut to 32 bits thus lands in the
 * first chunk where the third was meant. */
#define VAST_CHUNK (2 * MIB)
#define VAST_TAIL (4 * GIB)
#define VAST_LEN (VAST_TAIL + VAST_CHUNK)

/* Maps the first three chunks of fd over VAST_LEN bytes. Returns NULL on failure. */
uint8_t *vast_map(int fd);

#endif
