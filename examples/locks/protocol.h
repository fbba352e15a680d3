/* The server's memory holds named entries. Each entry has a counter, a lock, and a record that the
 * lock protects. After one call, a client uses its entry with only atomics, reads and writes. */
#ifndef LOCKS_PROTOCOL_H
#define LOCKS_PROTOCOL_H

#include <fabrt/fabrt.h>

#define LOCKS_NAME_MAX 64

/* Methods. Numbers in messages and records are little-endian. */
enum {
	/* Once for each connection: a struct open_request, answered with a struct open_reply. */
	LOCKS_OPEN = 0x100,
	/* Sent by the server: finish the current count or update, and disconnect. */
	LOCKS_CLOSING,
};

struct open_request {
	char name[LOCKS_NAME_MAX]; /* NUL-terminated. */
	uint32_t lease_ms;	   /* A client that is silent this long loses its lock. */
};

struct open_reply {
	fabrt_key_t key; /* Of a struct entry. */
	uint32_t owner;	 /* This client's id in the lock word; never 0. */
};

struct record {
	uint64_t total;
	uint64_t last_owner;
};

/* A holder reads records[version % 2], writes the other one, and unlocks with version + 1. So the
 * unlock is also the commit, and a holder that dies halfway through its write has changed
 * nothing. */
struct entry {
	_Atomic uint64_t counter;
	_Atomic uint64_t lock;
	struct record records[2];
};

/* An owner of 0 means that the lock is free. */
static inline uint64_t lock_word(uint32_t version, uint32_t owner)
{
	return (uint64_t)version << 32 | owner;
}

static inline uint32_t lock_version(uint64_t word)
{
	return (uint32_t)(word >> 32);
}

static inline uint32_t lock_owner(uint64_t word)
{
	return (uint32_t)word;
}

#endif
