/* What the two ends of a run say to each other. A request or reply is little-endian 64-bit words;
 * a reply with REPLY_REFUSED is text that says why. */
#ifndef BENCH_PROTOCOL_H
#define BENCH_PROTOCOL_H

#include "plan.h"

#include <endian.h>
#include <stddef.h>
#include <string.h>

enum {
	PROTOCOL_VERSION = 2,
	/* Memory is filled and compared in slices, so that neither end's loop stalls for long
	 * enough to be taken for dead. */
	SLICE_BYTES = 32 << 20,
};

enum {
	/* version, workload, size, pages, window, memory -> the key of the server's memory, as it
	 * is */
	METHOD_SETUP = 1,
	/* offset, length, seed -> nothing */
	METHOD_FILL,
	/* offset, length -> digest */
	METHOD_DIGEST,
	/* nothing -> operations seen, clock ns, CPU ns; refused if any operation was wrong */
	METHOD_TALLY,
	/* A measured message, checked by its length and stamp. A call gets it back. */
	METHOD_MESSAGE,
	/* The same, compared byte for byte. */
	METHOD_COMPARED_MESSAGE,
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

/* A notification says which operation it is for, and which slot of the window that wrote. */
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
