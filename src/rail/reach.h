/* Which of this side's rails can reach which of a peer's rails, judged by their IP addresses.
 *
 * Two rails on one subnet are taken to reach each other. Two rails with different address families
 * cannot. Any other pair needs a router, and only an attempt to link it can tell. These functions
 * are pure. */
#ifndef FABRT_RAIL_REACH_H
#define FABRT_RAIL_REACH_H

#include "wire/handshake.h"

/* For one of this side's rails. Each mask has a bit for each of the peer's rails. */
struct reach {
	uint64_t same_subnet;
	uint64_t usable; /* also has the pairs that need a router, except those that have failed */
};

/* Rails by their indexes in a rail set. */
struct rail_indexes {
	unsigned count;
	uint8_t at[MAX_RAILS];
};

struct rail_pairs {
	unsigned count;
	struct rail_pair {
		uint8_t local, remote; /* positions in the two lists */
	} at[2 * MAX_RAILS];
};

/* Keeps one of the @candidates for each rail: the one that is most likely to reach the rails at
 * @remote, or the first of several equally good ones. @control is the address that the candidates'
 * host has on the control connection. */
void reach_choose_addresses(struct rail_addresses *candidates, const struct rail_addresses *remote,
			    const union ip *control);

/* Fills in @reach for @count rails. Returns false if the addresses tell no pair from another. */
bool reach_compute(struct reach *reach, unsigned count, const struct rail_addresses *local,
		   const struct rail_addresses *remote);

/* Pairs two lists by index, and the shorter list wraps around. With a @reach, a rail gets a partner
 * on its own subnet if the other list has one, and pairs that are not usable are replaced. */
void reach_pair(const struct reach *reach, const struct rail_indexes *local,
		const struct rail_indexes *remote, struct rail_pairs *pairs);

static inline uint64_t rail_bit(unsigned index)
{
	return UINT64_C(1) << index;
}

#endif
