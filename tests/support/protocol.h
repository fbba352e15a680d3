/* What a test and its target process agree on. */
#ifndef TESTS_PROTOCOL_H
#define TESTS_PROTOCOL_H

#include <fabrt/fabrt.h>

#include "bytes.h"
#include "journal.h"

#define ALL_RIGHTS (FABRT_REMOTE_READ | FABRT_REMOTE_WRITE | FABRT_REMOTE_ATOMIC)
#define TARGET_MEMORY (64 * MIB)
#define ECHO_CODE 0xfedcba98u

/* The file descriptors that a target inherits. */
enum {
	TARGET_SHARED_FD = 3, /* The file that holds struct shared. */
	TARGET_READY_FD,      /* The target writes a byte here once it listens. */
	TARGET_ORDERS_FD,     /* Only in device tests: see device/rig/orders.h. */
};

/* Both processes map this file, so a test sees the target's side without trusting fabrt. */
struct shared {
	uint8_t memory[TARGET_MEMORY];
	fabrt_mem_t mem; /* All of the memory, with all rights. */
	fabrt_key_t key;
	int port;
	/* Set by the test: each journal entry has the digest of this much of the memory. */
	atomic_size_t watched_len;
	atomic_size_t allocations;
	struct journal journal; /* Every event, and the messages of NOTE and HOLD. */
};

/* Unless it says otherwise, a reply's code is 0 or a positive errno value. */
enum {
	/* Replies with the message and ECHO_CODE. */
	METHOD_ECHO = 1,
	/* Enters the message in the journal. */
	METHOD_NOTE,
	/* Enters the call in the journal, and leaves it unanswered. */
	METHOD_HOLD,
	/* Answers the held calls, the latest first, with their first 8 bytes as the data. */
	METHOD_RELEASE,
	/* Calls the sender's METHOD_ECHO with the message, and replies as that does. */
	METHOD_CALL_BACK,
	/* struct transfer: moves the start of the memory to or from the sender's key. */
	METHOD_WRITE_BACK,
	METHOD_READ_BACK,
	/* struct range: replies with a struct exposed. */
	METHOD_REGISTER,
	METHOD_WINDOW,
	/* struct listed_range: replies with a struct exposed. */
	METHOD_REGISTER_ON,
	/* A path and its NUL: maps and registers all of that file; replies with a struct exposed.
	 */
	METHOD_REGISTER_FILE,
	/* Registers a vast mapping of the memory; replies with a struct exposed. */
	METHOD_REGISTER_VAST,
	/* struct range: in the callback, fills the range of the memory with POISON and replies. */
	METHOD_DEREGISTER,
	/* Drops the sender. */
	METHOD_DISCONNECT,
	/* An int: the number of a system call that is to fail from now on. */
	METHOD_FORBID,
	/* Has no handler. */
	METHOD_UNSERVED,
};

struct range {
	fabrt_mem_t mem;
	uint64_t offset;
	uint64_t len;
	uint64_t access;
};

struct rail_list {
	uint32_t count;
	uint32_t at[3];
};

struct listed_range {
	uint64_t offset;
	uint64_t len;
	struct rail_list rails;
};

struct exposed {
	fabrt_mem_t mem;
	fabrt_key_t key;
};

struct transfer {
	fabrt_key_t key;
	uint64_t len;
};

#endif
