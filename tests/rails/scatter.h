/* A write of many small segments, between many regions that each have a list of rails. It needs
 * rma=native, under which each segment is one post. */
#ifndef TESTS_RAILS_SCATTER_H
#define TESTS_RAILS_SCATTER_H

#include "harness.h"

enum {
	MAX_SCATTERED = 1000,
};

struct scatter {
	fabrt_peer_t peer;
	uint8_t *target_memory;
	fabrt_segment_t segments[MAX_SCATTERED];
	uint8_t *lands_at[MAX_SCATTERED];
	size_t count;
};

/* Each side's regions use that side's rail lists in rotation. An empty list marks the end. */
struct scatter *scatter_new(const struct rail_list *local, const struct rail_list *remote);
/* Clears the target's side, and submits the first `count` segments. */
struct outcome *scatter_start(struct scatter *scatter, size_t count);
size_t scatter_landed(const struct scatter *scatter);
/* Asserts that the submitted segments have arrived, and that no other byte has changed. */
void assert_scattered(const struct scatter *scatter);

/* Turns until the local NICs have accepted this many writes in total. Unless a NIC has refused a
 * post, returns the largest number of posts that a turn has left without a doorbell. */
uint64_t turn_until_written(uint64_t writes);
/* Waits without a turn, so that no later post, such as a probe, can ring a forgotten doorbell. */
void await_landing_in_silence(const struct scatter *scatter);
/* Runs the steps above, and waits for the callback. */
void assert_lands_in_silence(struct scatter *scatter, size_t count);

#endif
