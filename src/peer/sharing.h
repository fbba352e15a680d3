/* What two peers on one host tell each other about the memory of fabrt_alloc that they map.
 *
 * A holder announces each batch of accesses, and then checks that the owner has not dropped it. An
 * owner announces the drop, and then checks for a batch. So when an owner drops a holder, it knows
 * that the holder will never touch its memory again, or else that the holder is in a batch. */
#ifndef FABRT_PEER_SHARING_H
#define FABRT_PEER_SHARING_H

#include "rail/rail.h"
#include "wire/key.h"

struct peer;
struct peers;

/* peer->sharing */
struct sharing {
	struct link *link; /* NULL unless the peer is up, and the two sides can share memory */
	bool may_map;	   /* this side may map the peer's memory, and use its mappings */
	struct task task;  /* accesses those mappings; runs no callback */
	uint64_t counted_written, counted_read; /* of the peer's accesses */
	int busy_socket;			/* see rail_ops.end_sharing; or -1 */
};

/* The memory of one of the peer's keys, in this process. */
struct mapping {
	uint8_t *addr;
	uint64_t len;
	uint32_t rights; /* what may be done through the mapping */
};

enum mapping_state {
	MAPPING_READY,
	MAPPING_PENDING, /* the owner's reply will run sharing.task */
	MAPPING_NONE,	 /* the owner has to serve the access */
};

/* Finds the mapping for @key. If the owner has yet to be asked, asks it only if @may_ask. */
typedef enum mapping_state (*find_mapping_fn)(struct peer *peer, const struct key *key,
					      bool may_ask, const struct mapping **mapping);

/* The peer's first link is up. */
void sharing_start(struct peer *peer);
/* The peer has been dropped, and its links are about to close. */
void sharing_stop(struct peer *peer);
/* Adds what the peer has copied through its mappings to this side's byte counters. */
void sharing_count_remote(struct peer *peer);
void sharing_count_all_remote(struct peers *peers);
/* Counts what this side has copied through its mappings. */
void sharing_count(struct peer *peer, uint64_t written, uint64_t read);

static inline bool sharing_may_map(const struct sharing *sharing, const struct key *key)
{
	return key_is_mappable(key) && sharing->may_map;
}

/* These two enclose each batch of accesses, even if the first clears may_map. */
static inline void sharing_enter(struct sharing *sharing)
{
	const struct link *link = sharing->link;
	atomic_store(&link->sharing.own->is_busy, 1);
	if (atomic_load(link->sharing.remote_state) != SHARING_OPEN || link->has_ended)
		sharing->may_map = false;
}

static inline void sharing_leave(const struct sharing *sharing)
{
	atomic_store_explicit(&sharing->link->sharing.own->is_busy, 0, memory_order_release);
}

#endif
