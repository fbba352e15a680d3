/* Long transfers between the pair, which a test can halt halfway. */
#ifndef TESTS_FAULT_BULK_H
#define TESTS_FAULT_BULK_H

#include <stdbool.h>

#include "pair.h"

/* Several times what a link has in flight. */
#define BULK (16 * MIB)

enum direction {
	WE_WRITE,
	WE_READ,
	TARGET_WRITES,
	TARGET_READS,
	DIRECTIONS,
};

/* A transfer of BULK bytes between a local buffer and the start of the target's memory. As soon as
 * fabrt releases the buffer, the buffer is filled with POISON, so that any later use shows. */
struct bulk {
	enum direction direction;
	uint8_t *local;
	uint8_t *remote;
	struct registration region; /* The buffer's region, if the target initiates the transfer. */
	/* The outcome of the transfer, or of the call that asks the target to start it. */
	struct outcome *outcome;
	/* Taken when fabrt released the buffer. */
	bool is_back;
	size_t landed;
};

/* Skips a scenario in which this side's transfer must stay halfway while the loop turns. */
void need_stalled_transfers(void);

/* Fills the source and clears the destination. Change outcome->op before bulk_start, if need be. */
struct bulk *bulk_new(enum direction direction);
void bulk_start(struct bulk *bulk);
/* Starts the transfer, runs it until some bytes have arrived, and leaves the target stopped. */
void bulk_start_and_freeze(struct bulk *bulk);
struct bulk *bulk_frozen(enum direction direction);

/* For a transfer that the target initiates. The deregister's callback releases the buffer. */
struct outcome *bulk_deregister(struct bulk *bulk);
/* Marks the buffer as released, when something else releases it. */
void bulk_take_back(struct bulk *bulk);

/* How many bytes at the start of the destination have arrived. */
size_t bulk_landed(const struct bulk *bulk);
/* Asserts that the buffer has been neither written nor read since its release. */
void assert_left_alone(const struct bulk *bulk);

/* Writes a LARGE pattern and reads it back, with calls in between. `key` must have all rights. */
void assert_carries_data(fabrt_peer_t peer, const fabrt_key_t *key);
/* A peer is up as soon as its first link is. This waits for the pair's other links. */
void await_every_link(void);

#endif
