/* A turn is bounded, however much work waits and however slow its callbacks are. */
#include <unistd.h>

#include "harness.h"

enum {
	SLOW_US = 2000,
	BACKLOG = 120,
	/* A time slice ends on a kernel tick, which is at most 10 ms, and a step has a few time
	 * slices. */
	MAX_IN_A_STEP = 40,
	METHOD_SLOW = 100,
};

static void work_slowly(void *count)
{
	usleep(SLOW_US);
	++*(unsigned *)count;
}

static void slow_callback(void *count, const fabrt_result_t *result)
{
	assert_ok(result->status);
	work_slowly(count);
}

static void slow_handler(void *count, const fabrt_message_t *message)
{
	(void)message;
	work_slowly(count);
}

static void assert_worked_off_in_bounded_steps(fabrt_t *rt, unsigned *count)
{
	uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS;

	while (*count < BACKLOG) {
		assert_at_most(fabrt_step(rt, 100), MAX_IN_A_STEP);
		assert_at_most(now_ms(), deadline_ms);
	}
	*count = 0;
}

Scenario(turns, slow_callbacks_of_every_kind_are_spread_over_many_steps)
{
	static unsigned count;
	const fabrt_op_t slow = {.done = slow_callback, .arg = &count};

	pair_open();
	for (int kind = 0; kind < 4; kind++) {
		in_case("kind %d", kind);
		for (int i = 0; i < BACKLOG; i++)
			assert_ok(kind == 0   ? fabrt_post(pair.rt, slow_callback, &count)
				  : kind == 1 ? fabrt_after(pair.rt, 0, &slow)
				  : kind == 2 ? fabrt_write(pair.rt, pair.peer, "x", 1, pair.key, 0,
							    &slow)
					      : fabrt_call(pair.rt, pair.peer, METHOD_ECHO, "x", 1,
							   &slow));
		assert_worked_off_in_bounded_steps(pair.rt, &count);
	}
}

Scenario(turns, a_backlog_for_a_slow_handler_holds_up_no_other_peer)
{
	static unsigned handled;
	fabrt_t *server = runtime_open(NULL), *client = runtime_open(NULL);
	const char *address = text_new("127.0.0.1:%d", fabrt_listen(server, "127.0.0.1:0"));
	fabrt_peer_t flooder = connect_now(client, address), other = connect_now(client, address);
	struct outcome *flushed = outcome_new();

	assert_ok(fabrt_serve(server, METHOD_SLOW, slow_handler, &handled));
	for (int i = 0; i < BACKLOG; i++)
		assert_ok(fabrt_send(client, flooder, METHOD_SLOW, NULL, 0, NULL));
	assert_ok(fabrt_flush(client, flooder, &flushed->op));
	turn_until(handled > 0);
	assert_echoes(client, other);
	assert_at_most(handled, BACKLOG - 1);
	assert_ends(flushed, 0);
	assert_equal(handled, BACKLOG);
}

static void reply_and_leave(void *count, const fabrt_message_t *message)
{
	assert_ok(fabrt_reply(message->rt, message->request, 0, NULL, 0));
	if (++*(unsigned *)count == BACKLOG)
		assert_ok(fabrt_disconnect(message->rt, message->peer));
}

Scenario(turns, replies_that_wait_their_turn_still_count_when_the_peer_leaves)
{
	static unsigned replied, answered;
	fabrt_t *server = runtime_open(NULL), *client = runtime_open(NULL);
	fabrt_peer_t peer =
		connect_now(client, text_new("127.0.0.1:%d", fabrt_listen(server, "127.0.0.1:0")));

	assert_ok(fabrt_serve(server, METHOD_SLOW, reply_and_leave, &replied));
	for (int i = 0; i < BACKLOG; i++)
		assert_ok(fabrt_call(client, peer, METHOD_SLOW, NULL, 0,
				     &(fabrt_op_t){.done = slow_callback, .arg = &answered}));
	await_item(events_of(client), FABRT_EVENT_PEER_DOWN, 0);
	assert_equal(answered, BACKLOG);
}
