/* Callbacks that cancel, disconnect or deregister things that the same turn still has work for. */
#include "fault.h"

enum {
	BATCH = 8,
};

/* A batch of operations, whose first callback does something to the rest. */
struct batch {
	struct outcome *outcomes[BATCH];
	void (*act)(struct batch *batch);
	struct registration region;
	struct outcome *deregistered;
};

static void record_and_act(void *arg, const fabrt_result_t *result)
{
	struct batch *batch = arg;

	outcome_record(batch->outcomes[0], result);
	batch->act(batch);
}

static struct batch *batch_new(void (*act)(struct batch *batch))
{
	struct batch *batch = buffer_new(sizeof(*batch));

	batch->act = act;
	for (size_t i = 0; i < BATCH; i++)
		batch->outcomes[i] = outcome_new();
	batch->outcomes[0]->op.done = record_and_act;
	batch->outcomes[0]->op.arg = batch;
	return batch;
}

/* They leave in one frame, so their replies come back in one. */
static struct batch *start_calls(void (*act)(struct batch *batch))
{
	struct batch *batch = batch_new(act);

	for (size_t i = 0; i < BATCH; i++)
		assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, "ping", 4,
				     &batch->outcomes[i]->op));
	return batch;
}

static void assert_the_rest_are_cancelled(const struct batch *batch)
{
	assert_ends(batch->outcomes[0], 0);
	for (size_t i = 1; i < BATCH; i++) {
		assert_ends(batch->outcomes[i], -ECANCELED);
		assert_equal(batch->outcomes[i]->result.in_doubt, 1);
	}
}

static void disconnect(struct batch *batch)
{
	(void)batch;
	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	assert_status(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, never()), -ENOTCONN);
}

Scenario(callbacks, a_reply_may_disconnect_with_more_in_its_frame)
{
	struct batch *batch;

	progress_only_in_steps();
	pair_open();
	batch = start_calls(disconnect);
	assert_the_rest_are_cancelled(batch);
	assert_at_least(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->moment,
			batch->outcomes[BATCH - 1]->moment);
}

static void cancel_all(struct batch *batch)
{
	assert_status(fabrt_cancel(pair.rt, batch->outcomes[0]->ticket), -ENOENT);
	for (size_t i = 1; i < BATCH; i++) {
		assert_ok(fabrt_cancel(pair.rt, batch->outcomes[i]->ticket));
		assert_equal(batch->outcomes[i]->calls, 0);
	}
}

Scenario(callbacks, a_reply_may_cancel_the_calls_whose_replies_follow_it)
{
	progress_only_in_steps();
	pair_open();
	assert_the_rest_are_cancelled(start_calls(cancel_all));
	assert_echoes(pair.rt, pair.peer);
}

static void cancel_all_and_disconnect_again(struct batch *batch)
{
	cancel_all(batch);
	assert_status(fabrt_disconnect(pair.rt, pair.peer), -ENOTCONN);
}

Scenario(callbacks, a_failure_may_cancel_and_disconnect_what_is_failing_with_it)
{
	struct batch *batch;

	pair_open();
	target_stop(pair.target);
	batch = start_calls(cancel_all_and_disconnect_again);
	turn(0);
	target_kill(pair.target);
	assert_ends(batch->outcomes[0], -ECONNRESET);
	for (size_t i = 1; i < BATCH; i++)
		cr_assert_lt(await(batch->outcomes[i]), 0);
	assert_status(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, -ECONNRESET);
}

static void deregister(struct batch *batch)
{
	batch->deregistered = outcome_new();
	assert_ok(fabrt_deregister(pair.rt, batch->region.mem, &batch->deregistered->op));
}

Scenario(callbacks, a_read_may_deregister_the_region_that_others_are_filling)
{
	uint8_t *buffer = buffer_new(BATCH * MIB);
	struct batch *batch = batch_new(deregister);

	pair_open();
	pattern_fill(pair.target_memory, BATCH * MIB, 1);
	batch->region = register_local(buffer, BATCH * MIB, 0);
	for (size_t i = 0; i < BATCH; i++)
		assert_ok(fabrt_read(pair.rt, pair.peer, buffer + i * MIB, i == 0 ? SMALL : MIB,
				     pair.key, i * MIB, &batch->outcomes[i]->op));
	assert_ends(batch->outcomes[0], 0);
	assert_ends(batch->deregistered, 0);
	for (size_t i = 1; i < BATCH; i++) {
		assert_ends(batch->outcomes[i], 0);
		assert_at_most(batch->outcomes[i]->moment, batch->deregistered->moment);
	}
	assert_bytes(buffer + MIB, pair.target_memory + MIB, (BATCH - 1) * MIB);
}

/* A server in this process, for the sake of its handlers. The pair's runtime is its client. */
struct server {
	fabrt_t *rt;
	unsigned handled;
	fabrt_mem_t mem;
	struct outcome *deregistered;
};

static struct server *server_start(fabrt_handler_fn handler)
{
	struct server *server = buffer_new(sizeof(*server));

	server->rt = runtime_open(NULL);
	assert_ok(fabrt_serve(server->rt, METHOD_NOTE, handler, server));
	pair.rt = runtime_open(NULL);
	pair.peer = connect_now(pair.rt, loopback_address(fabrt_listen(server->rt, "127.0.0.1:0")));
	return server;
}

static void reply_and_disconnect(void *arg, const fabrt_message_t *message)
{
	((struct server *)arg)->handled++;
	assert_ok(fabrt_reply(message->rt, message->request, 0, "bye", 3));
	assert_ok(fabrt_disconnect(message->rt, message->peer));
	assert_bytes(message->data, "ping", 4);
}

Scenario(callbacks, a_handler_may_disconnect_with_more_messages_in_its_frame)
{
	struct server *server = server_start(reply_and_disconnect);
	struct outcome *first = start_call(METHOD_NOTE, "ping", 4);
	struct outcome *second = start_call(METHOD_NOTE, "ping", 4);

	assert_ends(first, 0);
	assert_ends(second, -ECONNRESET);
	assert_equal(server->handled, 1);
}

static void remove_itself(void *arg, const fabrt_message_t *message)
{
	((struct server *)arg)->handled++;
	assert_ok(fabrt_serve(message->rt, message->method, NULL, NULL));
}

static void serve_many_and_replace_itself(void *arg, const fabrt_message_t *message)
{
	for (uint32_t method = 1000; method < 2000; method++)
		assert_ok(fabrt_serve(message->rt, method, remove_itself, arg));
	assert_ok(fabrt_serve(message->rt, message->method, remove_itself, arg));
}

Scenario(callbacks, a_handler_may_change_the_handlers_of_the_next_message_in_its_frame)
{
	struct server *server = server_start(serve_many_and_replace_itself);

	start_send(METHOD_NOTE, NULL, 0);
	start_send(METHOD_NOTE, NULL, 0);
	start_send(1500, NULL, 0);
	assert_ends(start_send(METHOD_NOTE, NULL, 0), -ENOSYS);
	assert_equal(server->handled, 2);
}

static void deregister_in_handler(void *arg, const fabrt_message_t *message)
{
	struct server *server = arg;

	server->deregistered = outcome_new();
	assert_ok(fabrt_deregister(message->rt, server->mem, &server->deregistered->op));
}

Scenario(callbacks, a_handler_may_deregister_what_the_next_record_in_its_frame_names)
{
	static const fabrt_atomic_t set = {.kind = FABRT_ATOMIC_SWAP, .width = 8, .operand = 1};
	struct server *server = server_start(deregister_in_handler);
	fabrt_region_t region = {.addr = buffer_new(8), .len = 8, .access = ALL_RIGHTS};
	fabrt_key_t key;

	assert_ok(fabrt_register(server->rt, &region, &server->mem));
	assert_ok(fabrt_key(server->rt, server->mem, &key));
	start_send(METHOD_NOTE, NULL, 0);
	assert_status(atomic_now(set, &key, 0, NULL), -EACCES);
	assert_ends(server->deregistered, 0);
	assert_filled(region.addr, 8, 0);
}

/* Drops each peer as it comes up, and dials again as it goes down. */
static void bounce(void *rounds_left, fabrt_event_t event, const fabrt_result_t *result)
{
	unsigned *left = rounds_left;

	if (event == FABRT_EVENT_PEER_UP)
		assert_ok(fabrt_disconnect(result->rt, result->peer));
	if (event == FABRT_EVENT_PEER_DOWN && --*left > 0)
		assert_ok(fabrt_connect(result->rt, pair.target->address, &pair.peer, NULL));
}

Scenario(callbacks, a_listener_may_disconnect_on_peer_up_and_connect_on_peer_down)
{
	unsigned *left = buffer_new(sizeof(*left));

	*left = 20;
	pair_prepare("max_peers=1", NULL);
	assert_ok(fabrt_on_event(pair.rt, bounce, left));
	assert_ok(fabrt_connect(pair.rt, pair.target->address, &pair.peer, NULL));
	turn_until(*left == 0);
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_UP), 20);
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 20);
}
