/* Keeps a window of vectors in flight. They take the pool's slots in turn, and stop only after a
 * whole pass, so that the same memory moves however long a vector is. */
#ifndef SCENARIO_VECTORS_H
#define SCENARIO_VECTORS_H

#include "client.h"

enum {
	TIMED_SUBMITS = 1024,
};

struct vectors {
	struct client *client;
	struct pool pool;
	fabrt_segment_t *segments;
	uint64_t started_ns;
	uint64_t deadline_ns;
	size_t submitted;
	size_t ended;
	uint64_t submit_ns[TIMED_SUBMITS];
};

struct vector_figures {
	double segments_per_second;
	uint64_t median_submit_ns;
};

void vectors_open(struct vectors *vectors, struct client *client);

/* They move while the client's loop turns, until vectors_finish. */
void vectors_start(struct vectors *vectors);
struct vector_figures vectors_finish(struct vectors *vectors, uint64_t after_ns);

/* Dies unless the two pools now hold the same. */
void vectors_check(struct vectors *vectors);

#endif
