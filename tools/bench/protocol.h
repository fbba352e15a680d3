/* The messages between a bench client and its server. Control requests and replies are arrays of
 * little-endian 64-bit words, except that a REPLY_REFUSED holds the reason as text.
 *
 * Clients and servers of different releases must work together, so only add to this protocol. */
#ifndef BENCH_PROTOCOL_H
#define BENCH_PROTOCOL_H

#include "plan.h"

#include <endian.h>
#include <stddef.h>
#include <string.h>

enum {
	PROTOCOL_VERSION = 2,
	/* Memory is filled and compared in slices. Otherwise one end's loop could block for so long
	 * that the other end would drop the connection. */
	SLICE_BYTES = 32 << 20,
};

enum {
	/* version, workload, size, pages, window, memory; with plan_uses_pool also pool and regions
	 * -> the fabrt_key_t of each of the server's regions */
	METHOD_SETUP = 1,
	/* offset, length, seed -> nothing */
	METHOD_FILL,
	/* offset, length -> digest */
	METHOD_DIGEST,
	/* nothing -> operations seen, clock ns, CPU ns; refused if any operation was wrong */
	METHOD_STATS,
	/* A measured message, checked by its length and stamp. The reply to a call echoes it. */
	METHOD_MESSAGE,
	/* The same, compared byte for byte. */
	METHOD_COMPARED_MESSAGE,
	/* Any bytes -> the same bytes. Needs no METHOD_SETUP, and is not counted. */
	METHOD_ECHO,
};

enum {
	SETUP_WORDS = 6,
	SETUP_WORDS_WITH_POOL = 8,
};

enum {
	REPLY_OK,
	REPLY_REFUSED,
};

static inline bool words_decode(const void *data, size_t len, uint64_t *words, size_t count)
{
	if (len != count * sizeof *words)
		return false;
	memcpy(words, data, len);
	for (size_t i = 0; i < count; i++)
		words[i] = le64toh(words[i]);
	return true;
}

/* A notification's value holds the operation's number and its slot in the window. */
static inline uint64_t notify_value(uint64_t number, uint64_t slot)
{
	return number * PLAN_WINDOW_MAX + slot;
}

static inline uint64_t notify_number(uint64_t value)
{
	return value / PLAN_WINDOW_MAX;
}

static inline uint64_t notify_slot(uint64_t value)
{
	return value % PLAN_WINDOW_MAX;
}

#endif
