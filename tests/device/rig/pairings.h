/* A pairing is a local kind of memory, a remote kind and a direction. Each pairing has its own
 * destination slot, so that all can be in flight at once. A transfer moves the start of the
 * source's pattern, from an unaligned address to an unaligned address. */
#pragma once

#include "mr.h"

#define MARGIN ((size_t)67)

struct pairing {
	struct mr *local, *remote;
	struct mr *from, *to;
	bool is_write;
	const uint8_t *pattern;
	size_t slot;
	struct outcome *outcome; /* of the last pairing_start */
};

extern struct pairing *pairings;
extern size_t pairing_count;

/* Iterates over the pairings, and names the current one in any failure. */
#define each_pairing(pairing)                                                                      \
	for (struct pairing * (pairing) = pairings; pairing_enter(pairing); (pairing)++)
bool pairing_enter(const struct pairing *pairing);

/* Makes every pairing of these kinds, for transfers of up to `longest` bytes. Replaces any earlier
 * pairings. */
void pairings_make(const enum kind *kinds, size_t count, size_t longest);
/* Opens both sides, with pairings of the usual kinds; on a real GPU, of host and CUDA memory. */
void pairings_open(size_t longest);

fabrt_segment_t pairing_segment(const struct pairing *pairing, size_t len);
/* Fills what a transfer of this length would change, and its margins, with POISON. */
void pairing_clear(const struct pairing *pairing, size_t len);
struct outcome *pairing_start(struct pairing *pairing, size_t len, uint32_t flags);
/* From now on, the target's journal items have the digest of what this write changes. */
void pairing_watch(const struct pairing *pairing, size_t len);
uint64_t pairing_digest(const struct pairing *pairing, size_t len);

void assert_moved(const struct pairing *pairing, size_t len);
void assert_untouched(const struct pairing *pairing, size_t len);
/* Clears, moves, and checks straight after the callback. */
void assert_moves(struct pairing *pairing, size_t len);

/* These depend on the variant: DEVICE_PATH is "direct" or "staged", and DEVICE_GPU is "real" or
 * unset. */
bool is_on_standins(void);
bool goes_direct(enum kind kind);
/* Skips the scenario unless dmabufs go direct. */
void need_dmabufs(void);
/* Like assert_moves, and checks that all bytes went directly through the NIC, or all were
 * staged. */
void assert_moves_by(struct pairing *pairing, size_t len, bool direct);
