/* The protocol between a test and its target process. */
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
	int memfd; /* The target's fd of `memory` if that is from fabrt_alloc, and otherwise 0. */
	int port;
	/* Set by the test: each journal item has the digest of this many bytes of `memory`. */
	atomic_size_t watched_len;
	atomic_size_t allocations;
	struct journal journal; /* Every event, and the messages of NOTE and HOLD. */
};

/* The target's methods. A reply's code is 0 or a positive errno value, unless stated otherwise. */
enum {
	/* Replies with the message and ECHO_CODE. */
	METHOD_ECHO = 1,
	/* Adds the message to the journal. */
	METHOD_NOTE,
	/* Adds the call to the journal, and does not reply. */
	METHOD_HOLD,
	/* Answers the held calls, the latest first, with their first 8 bytes as the data. */
	METHOD_RELEASE,
	/* Calls the sender's METHOD_ECHO with the message, and forwards the reply. */
	METHOD_CALL_BACK,
	/* Take a struct transfer. Write the start of `memory` to the sender's key, or read from the
	 * key. */
	METHOD_WRITE_BACK,
	METHOD_READ_BACK,
	/* Take a struct range, and reply with a struct registration. If `memory` is from
	 * fabrt_alloc, METHOD_REGISTER makes a window on that, so that peers can map the range. */
	METHOD_REGISTER,
	METHOD_WINDOW,
	/* Takes a struct listed_range, and replies with a struct registration. */
	METHOD_REGISTER_ON,
	/* Takes a path and its NUL. Maps and registers that file, and replies with a struct
	 * registration. */
	METHOD_REGISTER_FILE,
	/* Registers a vast mapping (see bytes.h) of `memory`, and replies with a struct
	 * registration. */
	METHOD_REGISTER_VAST,
	/* Takes a struct range. The deregister's callback fills the range with POISON, and
	 * replies. */
	METHOD_DEREGISTER,
	/* Drops the sender. */
	METHOD_DISCONNECT,
	/* Takes an int: the number of a system call that must fail from now on. */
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

struct registration {
	fabrt_mem_t mem;
	fabrt_key_t key;
};

struct transfer {
	fabrt_key_t key;
	uint64_t len;
};

#endif
