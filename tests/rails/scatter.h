/* A write of many small segments, between many regions that each have a list of rails. It needs
 * rma=native, under which each segment is one post. */
#ifndef TESTS_RAILS_SCATTER_H
#define TESTS_RAILS_SCATTER_H

#include "harness.h"

enum {
	MOST_SCATTERED = 1000,
};

struct scatter {
	fabrt_peer_t peer;
	uint8_t *target_memory;
	fabrt_segment_t segments[MOST_SCATTERED];
	uint8_t *lands_at[MOST_SCATTERED];
	size_t count;
};

/* Between the pair. Each side's regions take its lists in turn; an empty list ends them. */
struct scatter *scatter_new(const struct rail_list *here, const struct rail_list *there);
/* Clears the target's side, and submits the first `count` segments. */
struct outcome *scatter_start(struct scatter *scatter, size_t count);
size_t scatter_landed(const struct scatter *scatter);
/* Those that were submitted have landed, and no other byte has changed. */
void assert_scattered(const struct scatter *scatter);

/* Turns until this side's NICs have taken so many writes in all. Unless one of them has refused a
 * post, gives the most posts that a turn has left without a doorbell. */
uint64_t turn_until_written(uint64_t writes);
/* Waits without a turn, so that no later post, such as a probe, can ring a forgotten doorbell. */
void await_landing_in_silence(const struct scatter *scatter);
/* The steps above, and the callback. */
void assert_lands_in_silence(struct scatter *scatter, size_t count);

#endif
