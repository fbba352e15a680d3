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

/* The memory of one of the peer's keys, in this process. */
struct mapping {
	uint8_t *addr;
	uint64_t len;
	uint32_t rights; /* what may be done through the mapping */
};

/* peer->sharing */
struct sharing {
	struct link *link; /* NULL unless the peer is up, and the two sides can share memory */
	bool may_map;	   /* this side may map the peer's memory, and use its mappings */
	/* Copies, which spare a small operation a chain of loads: */
	struct link_sharing words; /* the link's */
	fabrt_key_t recent_key;
	struct mapping recent;		 /* of that key; or both are zero */
	struct task task;		 /* accesses those mappings; runs no callback */
	uint64_t counted_tx, counted_rx; /* by sharing_update_counters */
	int busy_socket;		 /* see rail_ops.end_sharing; or -1 */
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
/* Adds what either side has copied through its mappings to this side's byte counters. */
void sharing_update_counters(struct peer *peer);
void sharing_update_all_counters(struct peers *peers);

/* This side has copied @len bytes through a mapping. */
static inline void sharing_count(const struct sharing *sharing, bool is_write, uint64_t len)
{
	struct sharing_activity *own = sharing->words.own;
	_Atomic uint64_t *counter = is_write ? &own->written : &own->read;
	atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + len,
			      memory_order_relaxed);
}

static inline bool sharing_may_map(const struct sharing *sharing, const struct key *key)
{
	return key_is_mappable(key) && sharing->may_map;
}

/* These two enclose each batch of accesses, even if the first clears may_map and returns false. */
static inline bool sharing_enter(struct sharing *sharing)
{
	atomic_store(&sharing->words.own->is_busy, 1);
	if (atomic_load(sharing->words.remote_state) == SHARING_OPEN)
		return true;
	sharing->may_map = false;
	return false;
}

static inline void sharing_leave(const struct sharing *sharing)
{
	atomic_store_explicit(&sharing->words.own->is_busy, 0, memory_order_release);
}

#endif
