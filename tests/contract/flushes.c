/* How a failure without a callback is reported, what a flush guarantees for replies, and many
 * flushes. */
#include <time.h>

#include "harness.h"

enum {
	MANY = 30000,
	METHOD_OWN = 100
};

static void count_end(void *count, const fabrt_result_t *result)
{
	(void)result;
	++*(size_t *)count;
}

Scenario(flushes, one_without_a_callback_leaves_the_failure_to_the_next)
{
	struct outcome *fenced = outcome_with(FABRT_FENCE);

	pair_open();
	assert_ok(fabrt_write(pair.rt, pair.peer, "x", 1, pair.key, TARGET_MEMORY, NULL));
	assert_ok(fabrt_flush(pair.rt, pair.peer, NULL));
	assert_status(await_item(pair.events, FABRT_EVENT_ERROR, 1)->status, -ERANGE);
	assert_ok(fabrt_write(pair.rt, pair.peer, "x", 1, pair.key, 0, &fenced->op));
	assert_ends(fenced, -ECANCELED);
	assert_status(flush_now(), -ERANGE);
	assert_ok(flush_now());
	assert_equal(pair.target_memory[0], 0);
}

static void reply_and_flush(void *flushed, const fabrt_message_t *message)
{
	assert_ok(fabrt_reply(message->rt, message->request, 0, NULL, 0));
	assert_ok(fabrt_flush(message->rt, message->peer, &((struct outcome *)flushed)->op));
}

static void leave(void *arg, const fabrt_result_t *result)
{
	(void)arg;
	assert_ok(result->status);
	assert_ok(fabrt_disconnect(result->rt, result->peer));
}

Scenario(flushes, a_reply_counts_as_delivered_though_its_caller_leaves_on_seeing_it)
{
	fabrt_t *server = runtime_open(NULL), *client = runtime_open(NULL);
	fabrt_peer_t peer =
		connect_now(client, text_new("127.0.0.1:%d", fabrt_listen(server, "127.0.0.1:0")));
	struct outcome *flushed = outcome_new();

	assert_ok(fabrt_serve(server, METHOD_OWN, reply_and_flush, flushed));
	assert_ok(fabrt_call(client, peer, METHOD_OWN, NULL, 0, &(fabrt_op_t){.done = leave}));
	assert_ends(flushed, 0);
}

/* The limit is CPU time, and generous. Only code that walks the whole queue for each operation
 * should exceed it: that takes over ten seconds. */
static void assert_was_not_quadratic(clock_t start)
{
	assert_at_most((uint64_t)(clock() - start), 2 * CLOCKS_PER_SEC);
}

Scenario(flushes, a_cancelled_one_does_not_slow_a_long_queue_down)
{
	static size_t ended;
	struct outcome *flushed = outcome_new();

	pair_open();
	clock_t start = clock();
	for (int i = 0; i < 2 * MANY; i++)
		assert_ok(fabrt_atomic(pair.rt, pair.peer, &(fabrt_atomic_t){.width = 8}, pair.key,
				       0, &(fabrt_op_t){.done = count_end, .arg = &ended}));
	assert_ok(fabrt_write(pair.rt, pair.peer, "x", 1, pair.key, 0,
			      &(fabrt_op_t){.flags = FABRT_FENCE}));
	assert_ok(fabrt_flush(pair.rt, pair.peer, &flushed->op));
	assert_ok(fabrt_cancel(pair.rt, flushed->ticket));
	assert_ends(flushed, -ECANCELED);
	turn_until(ended == 2 * MANY);
	assert_was_not_quadratic(start);
}

static fabrt_ticket_t write_tickets[MANY], flush_tickets[MANY];

static void submit_many_pairs(size_t *flushes_ended)
{
	for (int i = 0; i < MANY; i++) {
		fabrt_op_t flush = {
			.done = count_end, .arg = flushes_ended, .ticket = &flush_tickets[i]};

		assert_ok(fabrt_write(pair.rt, pair.peer, "x", 1, pair.key, 0,
				      &(fabrt_op_t){.ticket = &write_tickets[i]}));
		assert_ok(fabrt_flush(pair.rt, pair.peer, &flush));
	}
}

static void cancel_many(const fabrt_ticket_t *tickets, size_t stride)
{
	static size_t ended;

	struct target *target = target_spawn("127.0.0.1:0", NULL);

	pair_form(runtime_open_without_journal(NULL), target);
	pair.peer = connect_now(pair.rt, pair.target->address);
	target_stop(target);
	clock_t start = clock();
	submit_many_pairs(&ended);
	for (size_t i = 1; i <= MANY; i++)
		assert_ok(fabrt_cancel(pair.rt, tickets[i * stride % MANY]));
	runtime_close(pair.rt);
	target_resume(target);
	assert_equal(ended, MANY);
	assert_was_not_quadratic(start);
}

Scenario(flushes, very_many_may_be_cancelled_newest_first)
{
	cancel_many(flush_tickets, MANY - 1);
}

Scenario(flushes, the_writes_before_very_many_may_fail_newest_first)
{
	cancel_many(write_tickets, MANY - 1);
}

Scenario(flushes, the_writes_before_very_many_may_fail_in_any_order)
{
	cancel_many(write_tickets, MANY / 2 + 1);
}

Scenario(flushes, very_many_end_promptly_with_their_peer)
{
	static size_t ended;

	pair_open();
	clock_t start = clock();
	for (int i = 0; i < MANY; i++) {
		assert_ok(fabrt_write(pair.rt, pair.peer, "x", 1, pair.key, 0, NULL));
		assert_ok(fabrt_flush(pair.rt, pair.peer,
				      &(fabrt_op_t){.done = count_end, .arg = &ended}));
	}
	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	turn_until(ended == MANY);
	assert_was_not_quadratic(start);
}
