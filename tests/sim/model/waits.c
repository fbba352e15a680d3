#include "model/waits.h"

#include "core/dice.h"
#include "core/report.h"
#include "model/job.h"

struct delay {
	struct operation op;
	uint64_t due;
};

static bool is_early(const struct operation *op)
{
	return clock_now() < container_of(op, const struct delay, op)->due;
}

static void check_not_early(struct operation *op, const fabrt_result_t *result)
{
	CHECK(result->status < 0 || !is_early(op), OP_FORMAT " ends early", OP_ARGS(op));
}

void waits_after(struct node *node)
{
	static const struct operation_kind kind = {.name = "timer",
						   .is_ended_by_close = true,
						   .may_wait = is_early,
						   .check_end = check_not_early};
	uint64_t microseconds = rng_scaled(20000);
	struct delay *delay = operation_new(sizeof *delay, &kind, node, NULL);
	delay->due = clock_now() + microseconds * MICROSECOND;
	operation_submitted(&delay->op, fabrt_after(node->rt, microseconds, &delay->op.options));
}

void waits_post(struct node *node)
{
	static const struct operation_kind kind = {
		.name = "post", .is_uncancellable = true, .is_ended_by_close = true};
	struct operation *op = operation_new(sizeof *op, &kind, node, NULL);
	operation_submitted(op, fabrt_post(node->rt, op->options.done, op));
}
