/* Long transfers between the pair, caught in the middle. */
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

/* BULK bytes that move between a buffer here and the start of the target's memory. The buffer is
 * filled with POISON the moment that it is handed back, so that any later use of it shows. */
struct bulk {
	enum direction direction;
	uint8_t *here;
	uint8_t *there;
	struct exposed region; /* Of the buffer, if the target moves the bytes. */
	/* Of the transfer, or of the call that asks the target for it. */
	struct outcome *outcome;
	/* As the buffer was handed back. */
	bool is_back;
	size_t landed;
};

/* Fills the source and clears the destination. Change outcome->op before bulk_start, if need be. */
struct bulk *bulk_new(enum direction direction);
void bulk_start(struct bulk *bulk);
/* Also runs it until some of the bytes have landed, and leaves the target stopped. */
void bulk_start_and_freeze(struct bulk *bulk);
struct bulk *bulk_frozen(enum direction direction);

/* For a buffer that the target moves: its callback hands the buffer back. */
struct outcome *bulk_deregister(struct bulk *bulk);
/* For whatever else hands that back. */
void bulk_take_back(struct bulk *bulk);

/* How many bytes at the start of the destination have arrived. */
size_t bulk_landed(const struct bulk *bulk);
/* The buffer has been neither written nor read since it was handed back. */
void assert_left_alone(const struct bulk *bulk);

/* Moves a LARGE pattern there and back, with calls between. `key` must be for all rights. */
void assert_carries_data(fabrt_peer_t peer, const fabrt_key_t *key);
/* A peer is up with its first link. This waits for the pair's others. */
void await_every_link(void);

#endif
