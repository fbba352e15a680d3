/* The data that a run transfers. A pattern fills whole buffers, outside the timed part. A stamp
 * writes an operation's number into the first and last 8 bytes of a buffer, which is cheap enough
 * to do for every operation. */
#ifndef BENCH_PATTERN_H
#define BENCH_PATTERN_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Returns the next word of a pseudo-random sequence that is the same on every host. */
static inline uint64_t random_next(uint64_t *state)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return *state ^ *state >> 32;
}

void pattern_fill(unsigned char *to, size_t len, uint64_t seed);

/* Two buffers that differ in one word always have different digests. Other differences are missed
 * only with negligible probability. */
uint64_t pattern_digest(const unsigned char *from, size_t len);

/* The bytes that a stamp covers: the first 8, or all if there are fewer, and from 16 bytes on
 * also the last 8. The rest of each word is zero. */
struct ends {
	uint64_t head;
	uint64_t tail;
};

static inline struct ends ends_of(const unsigned char *buffer, size_t len)
{
	struct ends ends = {0};

	if (len >= 8)
		memcpy(&ends.head, buffer, 8);
	else if (len > 0)
		memcpy(&ends.head, buffer, len);
	if (len >= 16)
		memcpy(&ends.tail, buffer + len - 8, 8);
	return ends;
}

static inline bool ends_equal(struct ends a, struct ends b)
{
	return a.head == b.head && a.tail == b.tail;
}

/* Consecutive numbers differ in the first byte, so even a 1-byte stamp tells them apart. */
static inline uint64_t stamp_word(uint64_t number)
{
	return htole64((number + 1) * 0x9e3779b97f4a7c15U);
}

static inline void stamp_put(unsigned char *buffer, size_t len, uint64_t number)
{
	uint64_t word = stamp_word(number);

	if (len >= 8)
		memcpy(buffer, &word, 8);
	else
		memcpy(buffer, &word, len);
	if (len >= 16)
		memcpy(buffer + len - 8, &word, 8);
}

static inline bool stamp_holds(const unsigned char *buffer, size_t len, uint64_t number)
{
	uint64_t word = stamp_word(number);

	if (len < 8)
		return len == 0 || memcmp(buffer, &word, len) == 0;
	return ends_equal(ends_of(buffer, len), (struct ends){word, len >= 16 ? word : 0});
}

/* Stamps @p pattern with operation @p number, and compares it with @p buffer. */
bool pattern_holds(const unsigned char *buffer, unsigned char *pattern, size_t len,
		   uint64_t number);

#endif
