/* A lane is one pairing of kinds and one direction. Each has a slot of its own to move into, so
 * that all can be under way at once; it moves the start of its source's pattern, from an odd place
 * to an odd place. */
#pragma once

#include "site.h"

#define MARGIN ((size_t)67)

struct lane {
	struct site *here, *there;
	struct site *from, *to;
	bool is_write;
	const uint8_t *pattern;
	size_t slot;
	struct outcome *outcome; /* of the last lane_start */
};

extern struct lane *lanes;
extern size_t lane_count;

/* Also names the lane in any failure. */
#define each_lane(lane) for (struct lane * (lane) = lanes; lane_enter(lane); (lane)++)
bool lane_enter(const struct lane *lane);

/* Every pairing of these kinds, for transfers of up to `longest`. Replaces any earlier lanes. */
void lanes_make(const enum kind *kinds, size_t count, size_t longest);
/* Opens both sides, with lanes for the usual kinds; on a real GPU, for host and CUDA memory. */
void lanes_open(size_t longest);

fabrt_segment_t lane_segment(const struct lane *lane, size_t len);
/* Fills what a transfer of this length would change, and its margins, with POISON. */
void lane_clear(const struct lane *lane, size_t len);
struct outcome *lane_start(struct lane *lane, size_t len, uint32_t flags);
/* The target's journal entries have the digest of what this write changes, from now on. */
void lane_watch(const struct lane *lane, size_t len);
uint64_t lane_digest(const struct lane *lane, size_t len);

void assert_moved(const struct lane *lane, size_t len);
void assert_untouched(const struct lane *lane, size_t len);
/* Clears, moves, and checks straight after the callback. */
void assert_moves(struct lane *lane, size_t len);

/* These go by the variant: DEVICE_PATH is "direct" or "staged", DEVICE_GPU "real" or unset. */
bool is_on_standins(void);
bool goes_direct(enum kind kind);
/* Also checks that the NIC did all of it, or that the devices' copies did. */
void assert_moves_by(struct lane *lane, size_t len, bool direct);
