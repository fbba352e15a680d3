#include "model/actions.h"

#include "core/report.h"
#include "core/rng.h"
#include "model/messages.h"
#include "model/operation.h"
#include "model/order.h"
#include "model/region.h"
#include "model/transfers.h"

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

static void start_timer(struct node *node)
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

static void post_task(struct node *node)
{
	static const struct operation_kind kind = {
		.name = "post", .is_uncancellable = true, .is_ended_by_close = true};
	struct operation *op = operation_new(sizeof *op, &kind, node, NULL);
	operation_submitted(op, fabrt_post(node->rt, op->options.done, op));
}

/* ---- The mix ---- */

static void reply_later(struct node *node)
{
	messages_reply_later(node);
}

/* Each action has either on_side or on_node. */
static const struct action {
	unsigned weight;
	void (*on_side)(struct side *side);
	void (*on_node)(struct node *node);
} actions[] = {
	{40, .on_side = messages_send},	    {40, .on_side = messages_call},
	{30, .on_side = atomics_add},	    {70, .on_side = transfers_write},
	{50, .on_side = transfers_read},    {20, .on_side = flush_start},
	{3, .on_side = side_watch},	    {2, .on_side = side_pause},
	{2, .on_side = side_disconnect},    {3, .on_node = side_connect},
	{20, .on_node = reply_later},	    {25, .on_node = operation_cancel_any},
	{10, .on_node = region_register},   {8, .on_node = region_add_window},
	{10, .on_node = region_deregister}, {4, .on_node = start_timer},
	{2, .on_node = post_task},
};

static unsigned weights[COUNT_OF(actions)], total_weight;
static unsigned taken;

void actions_reset(void)
{
	taken = total_weight = 0;
	while (total_weight == 0) {
		for (size_t i = 0; i < COUNT_OF(actions); i++) {
			weights[i] = actions[i].weight * (unsigned)rng_below(5);
			total_weight += weights[i];
		}
	}
}

bool actions_are_over(void)
{
	return taken == config.actions;
}

unsigned actions_taken(void)
{
	return taken;
}

static const struct action *pick_action(void)
{
	size_t index = 0;
	for (uint64_t pick = rng_below(total_weight); pick >= weights[index]; index++)
		pick -= weights[index];
	return &actions[index];
}

bool actions_take(struct node *node, struct side *side)
{
	if (actions_are_over())
		return false;
	taken++;
	const struct action *action = pick_action();
	if (action->on_node) {
		action->on_node(node);
		return true;
	}
	if (!side || rng_percent(side->is_down ? 70 : 15))
		side = side_pick(node);
	if (side)
		action->on_side(side);
	else
		side_connect(node);
	return true;
}
