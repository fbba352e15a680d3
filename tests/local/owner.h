/* An owner of memory from fabrt_alloc, in the test's process, with pair.rt as the holder of its
 * keys. The test can so choose which of the two loops turns. */
#ifndef TESTS_LOCAL_OWNER_H
#define TESTS_LOCAL_OWNER_H

#include "local.h"

#define READ_WRITE (FABRT_REMOTE_READ | FABRT_REMOTE_WRITE)

extern struct owner {
	fabrt_t *rt;
	int port;
	fabrt_peer_t holder;
} owner;

struct allocation {
	uint8_t *addr;
	fabrt_mem_t mem;
	fabrt_key_t key;
};

void owner_listen(const char *settings);
/* Also opens pair.rt, and connects it. */
void owner_open(const char *settings, const char *holder_settings);

struct allocation allocate(size_t len, uint32_t access);
/* Has all rights, and the holder has mapped it. */
struct allocation allocate_mapped(size_t len);
void use_once(const struct allocation *memory);
struct allocation window_on(const struct allocation *of, size_t offset, size_t len,
			    uint32_t access);
struct outcome *start_deregister(const struct allocation *allocation);

extern const fabrt_atomic_t add_one;

static inline uint64_t word_in(const struct allocation *memory)
{
	return *(const volatile uint64_t *)memory->addr;
}

/* Turns only the holder's loop, until the callback. Returns the status. */
int await_alone(struct outcome *outcome);
/* Counts this process's mappings of such memory that have these permissions, such as "rw-s". */
size_t region_mappings(const char *permissions);

#endif
