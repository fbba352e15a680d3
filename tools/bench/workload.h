/* How each workload submits one operation, and checks its result. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include "pattern.h"
#include "session.h"

/* The operations of one place in the window: one at a time, each on the same memory. */
struct operation {
	uint64_t slot;
	uint64_t number;	   /* Counts a session's operations, in the order submitted. */
	bool compared;		   /* Not timed: check every byte. */
	struct ends expected;	   /* What a read must bring. */
	fabrt_segment_t *segments; /* The pages of a vector. */
};

struct workload_steps {
	/* Returns what fabrt did. May be repeated after -EAGAIN. */
	int (*submit)(struct session *session, const struct operation *operation, fabrt_op_t *op);
	/* Whether a result that reports success is right. NULL where only the server can tell. */
	bool (*check)(struct session *session, struct operation *operation,
		      const fabrt_result_t *result);
};

struct workload_steps workload_steps(enum workload workload);

/* Deals the session's memory out as pages, in random order: plan.pages segments for each slot.
 * The caller frees them. NULL if out of memory. */
fabrt_segment_t *workload_scatter(const struct session *session);

/* Fails unless the server counted what @p submitted operations should have left there. */
bool workload_check_tally(struct session *session, uint64_t submitted, const struct tally *tally);

#endif
