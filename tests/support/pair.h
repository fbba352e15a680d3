/* The usual cast of a scenario: a runtime here, connected to a target. */
#ifndef TESTS_PAIR_H
#define TESTS_PAIR_H

#include "outcome.h"
#include "target.h"

struct pair {
	fabrt_t *rt;
	struct journal *events;
	fabrt_peer_t peer;
	struct target *target;
	struct journal *target_journal;
	uint8_t *target_memory; /* TARGET_MEMORY bytes, zero at first. */
	const fabrt_key_t *key; /* For all of them, with all rights. */
};

extern struct pair pair;

/* Makes the pair of a runtime and a target that has just been spawned. */
void pair_form(fabrt_t *rt, struct target *target);
/* Starts both sides with these extra settings, which may be NULL. */
void pair_prepare(const char *settings, const char *target_settings);
/* Also connects them. */
void pair_open_with(const char *settings, const char *target_settings);
void pair_open(void);

/* Connects any runtime and waits until the peer is up. */
fabrt_peer_t connect_now(fabrt_t *rt, const char *address);
/* Makes a call and checks its reply: the peer is still connected. */
void assert_echoes(fabrt_t *rt, fabrt_peer_t peer);

/* Each runs one operation to its end, and gives its status from the call or the callback. */
int write_now(const void *from, size_t len, const fabrt_key_t *key, uint64_t offset);
int read_now(void *to, size_t len, const fabrt_key_t *key, uint64_t offset);
int writev_now(const fabrt_segment_t *segments, size_t count);
int readv_now(const fabrt_segment_t *segments, size_t count);
int atomic_now(fabrt_atomic_t what, const fabrt_key_t *key, uint64_t offset, uint64_t *old);
int flush_now(void);

/* Each submits one operation, which must be accepted. */
struct outcome *start_send(uint32_t method, const void *data, size_t len);
struct outcome *start_call(uint32_t method, const void *data, size_t len);
struct outcome *start_write(const void *from, size_t len, const fabrt_key_t *key, uint64_t offset);
struct outcome *start_read(void *to, size_t len, const fabrt_key_t *key, uint64_t offset);
struct outcome *start_flush(void);

/* Calls a method whose reply's code must be 0, and gives the reply. */
const void *command(uint32_t method, const void *data, size_t len);

/* Regions and windows in the target's memory. */
const struct exposed *target_register(size_t offset, size_t len, uint32_t access);
const struct exposed *target_register_on(size_t offset, size_t len, struct rail_list rails);
const struct exposed *target_window(fabrt_mem_t of, size_t offset, size_t len, uint32_t access);
void target_deregister(fabrt_mem_t mem);
/* A key to all of the memory that only the target knows to be dead: an operation with it is
 * accepted, and fails later. */
const fabrt_key_t *revoked_key(void);

/* A region of the pair's own runtime. */
struct exposed register_here(void *addr, size_t len, uint32_t access);
struct exposed register_here_on(void *addr, size_t len, struct rail_list rails);

#endif
