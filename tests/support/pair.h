/* The pair is the usual setup of a scenario: a runtime in the test's process, connected to a
 * target. */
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
	const fabrt_key_t *key; /* For all of target_memory, with all rights. */
};

extern struct pair pair;

/* Makes the pair of a runtime and a target that has just been spawned. */
void pair_form(fabrt_t *rt, struct target *target);
/* Starts both sides with these extra settings, which may be NULL. */
void pair_prepare(const char *settings, const char *target_settings);
/* Like pair_prepare, and also connects the two sides. */
void pair_open_with(const char *settings, const char *target_settings);
void pair_open(void);

/* Connects any runtime and waits until the peer is up. */
fabrt_peer_t connect_now(fabrt_t *rt, const char *address);
/* Makes a call and checks its reply: the peer is still connected. */
void assert_echoes(fabrt_t *rt, fabrt_peer_t peer);

/* Each function runs one operation to its end, and returns the status of the submit or of the
 * callback. */
int write_now(const void *from, size_t len, const fabrt_key_t *key, uint64_t offset);
int read_now(void *to, size_t len, const fabrt_key_t *key, uint64_t offset);
int writev_now(const fabrt_segment_t *segments, size_t count);
int readv_now(const fabrt_segment_t *segments, size_t count);
int atomic_now(fabrt_atomic_t what, const fabrt_key_t *key, uint64_t offset, uint64_t *old);
int flush_now(void);

/* Each function submits one operation, and asserts that the submit succeeds. */
struct outcome *start_send(uint32_t method, const void *data, size_t len);
struct outcome *start_call(uint32_t method, const void *data, size_t len);
struct outcome *start_write(const void *from, size_t len, const fabrt_key_t *key, uint64_t offset);
struct outcome *start_read(void *to, size_t len, const fabrt_key_t *key, uint64_t offset);
struct outcome *start_flush(void);

/* Calls a method of the target, asserts that the reply's code is 0, and returns the reply's
 * data. */
const void *command(uint32_t method, const void *data, size_t len);

/* Regions and windows in the target's memory. */
const struct registration *target_register(size_t offset, size_t len, uint32_t access);
const struct registration *target_register_on(size_t offset, size_t len, struct rail_list rails);
const struct registration *target_window(fabrt_mem_t of, size_t offset, size_t len,
					 uint32_t access);
void target_deregister(fabrt_mem_t mem);
/* Returns a key to a region that the target has deregistered. Only the target knows that, so a
 * submit with the key succeeds and the operation fails later. */
const fabrt_key_t *revoked_key(void);

/* Registers a region with pair.rt. */
struct registration register_local(void *addr, size_t len, uint32_t access);
struct registration register_local_on(void *addr, size_t len, struct rail_list rails);

#endif
