/* fabrt_drain. The server is a runtime of the test's process, and pair.rt is its client. */
#include "harness.h"

enum {
	CALLS = 64,
};

static struct {
	fabrt_t *rt;
	const char *address;
	fabrt_peer_t client;
	struct journal *journal; /* also has the calls of METHOD_HOLD */
} server;

static void hold(void *journal, const fabrt_message_t *message)
{
	struct journal_item item = item_of_message(message);

	journal_add(journal, &item);
}

static const char *listen_anywhere(fabrt_t *rt)
{
	return text_new("127.0.0.1:%d", fabrt_listen(rt, "127.0.0.1:0"));
}

static void open_server(const char *settings)
{
	server.rt = runtime_open(settings);
	server.journal = events_of(server.rt);
	server.address = listen_anywhere(server.rt);
	assert_ok(fabrt_serve(server.rt, METHOD_HOLD, hold, server.journal));
}

static void open_both(void)
{
	open_server(NULL);
	pair.rt = runtime_open(NULL);
	pair.events = events_of(pair.rt);
	pair.peer = connect_now(pair.rt, server.address);
	server.client = await_item(server.journal, FABRT_EVENT_PEER_UP, 0)->peer;
}

static struct outcome *start_drain(uint32_t timeout_ms)
{
	struct outcome *drained = outcome_new();

	drained->op.timeout_ms = timeout_ms;
	assert_ok(fabrt_drain(server.rt, &drained->op));
	return drained;
}

static fabrt_request_t held_request(void)
{
	return await_item(server.journal, ITEM_MESSAGE, 0)->request;
}

static struct outcome *start_held_call(void)
{
	struct outcome *held = start_call(METHOD_HOLD, NULL, 0);

	held_request();
	return held;
}

static void assert_refused(struct outcome *outcome)
{
	assert_ends(outcome, -ESHUTDOWN);
	assert_equal(outcome->result.in_doubt, 0);
}

static void assert_both_part(struct outcome *drained, int status)
{
	assert_ends(drained, status);
	assert_equal(counter(server.rt, "peers.open"), 0);
	const struct journal_item *down = await_item(server.journal, FABRT_EVENT_PEER_DOWN, 0);
	assert_status(down->status, -ESHUTDOWN);
	assert_at_most(down->moment, drained->moment);
	assert_status(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, -ESHUTDOWN);
}

static fabrt_key_t serve_memory(uint8_t *memory, size_t len)
{
	fabrt_region_t region = {.addr = memory, .len = len, .access = ALL_RIGHTS};
	fabrt_mem_t mem;
	fabrt_key_t key;

	assert_ok(fabrt_register(server.rt, &region, &mem));
	assert_ok(fabrt_key(server.rt, mem, &key));
	return key;
}

Scenario(drain, stops_listening_and_leaves_a_runtime_that_can_start_again)
{
	struct outcome *refused = outcome_new();
	fabrt_peer_t peer;

	open_both();
	assert_status(fabrt_drain(NULL, never()), -EINVAL);
	assert_status(fabrt_drain(server.rt, &(fabrt_op_t){.flags = FABRT_FENCE}), -EINVAL);
	struct outcome *drained = start_drain(0);
	assert_status(fabrt_drain(server.rt, never()), -EALREADY);
	cr_assert(strstr(fabrt_error(), "already draining"), "%s", fabrt_error());
	assert_status(fabrt_listen(server.rt, "127.0.0.1:0"), -ESHUTDOWN);
	assert_status(fabrt_connect(server.rt, server.address, &peer, never()), -ESHUTDOWN);
	assert_equal(drained->calls, 0);
	assert_ok(fabrt_connect(pair.rt, server.address, &peer, &refused->op));
	assert_ends(refused, -ECONNREFUSED);
	assert_both_part(drained, 0);

	in_case("without peers");
	assert_ends(start_drain(0), 0);
	assert_echoes(pair.rt, connect_now(pair.rt, listen_anywhere(server.rt)));
}

Scenario(drain, does_not_wait_for_a_clients_chained_write_that_has_not_started)
{
	struct outcome *timer = outcome_new(), *write = outcome_new();

	open_both();
	fabrt_key_t key = serve_memory(buffer_new(8), 8);
	assert_ok(fabrt_after(pair.rt, UINT32_MAX, &timer->op));
	write->op.after = timer->ticket;
	assert_ok(fabrt_write(pair.rt, pair.peer, "x", 1, &key, 0, &write->op));
	assert_both_part(start_drain(0), 0);
	assert_ends(write, -ESHUTDOWN);
}

Scenario(drain, refuses_what_no_handler_has_seen_and_delivers_the_rest)
{
	static const fabrt_atomic_t add = {.kind = FABRT_ATOMIC_ADD, .width = 8, .operand = 1};
	struct outcome *waiting[CALLS];
	uint8_t *memory = buffer_new(8), *reply = pattern_new(LARGE, 1);
	uint64_t old;

	open_both();
	fabrt_key_t key = serve_memory(memory, 8);
	struct outcome *held = start_held_call();
	assert_ok(fabrt_peer_pause(server.rt, server.client));
	uint64_t frames = counter(server.rt, "frames.received");
	/* The large call is still partly at the client, and those behind it are unsent. */
	for (size_t i = 0; i < CALLS; i++)
		waiting[i] = i % 2 ? start_send(METHOD_HOLD, NULL, 0)
				   : start_call(METHOD_HOLD, reply, i == CALLS / 2 ? LARGE : 8);
	turn_until(counter(server.rt, "frames.received") > frames);

	struct outcome *drained = start_drain(0);
	for (size_t i = 0; i < CALLS; i++)
		assert_refused(waiting[i]);
	assert_refused(start_call(METHOD_ECHO, NULL, 0));
	assert_status(atomic_now(add, &key, 0, &old), -ESHUTDOWN);
	assert_equal(held->calls + drained->calls, 0);

	assert_ok(fabrt_reply(server.rt, held_request(), 0, reply, LARGE));
	assert_ends(held, 0);
	assert_bytes(held->result.data, reply, LARGE);
	assert_both_part(drained, 0);
	assert_equal(journal_count(server.journal, ITEM_MESSAGE), 1);
	assert_filled(memory, 8, 0);
}

static void drain_and_reply(void *drained, const fabrt_message_t *message)
{
	assert_ok(fabrt_drain(message->rt, &((struct outcome *)drained)->op));
	assert_ok(fabrt_reply(message->rt, message->request, 0, NULL, 0));
}

Scenario(drain, may_start_in_a_handler_in_the_middle_of_a_batch)
{
	struct outcome *drained = outcome_new();

	open_both();
	assert_ok(fabrt_serve(server.rt, METHOD_DISCONNECT, drain_and_reply, drained));
	struct outcome *held = start_held_call();
	struct outcome *before = start_send(METHOD_ECHO, NULL, 0);
	struct outcome *last = start_call(METHOD_DISCONNECT, NULL, 0);
	struct outcome *after = start_call(METHOD_HOLD, NULL, 0);
	assert_ends(before, 0);
	assert_ends(last, 0);
	assert_refused(after);
	assert_ok(fabrt_reply(server.rt, held_request(), 0, NULL, 0));
	assert_ends(held, 0);
	assert_both_part(drained, 0);
	assert_equal(journal_count(server.journal, ITEM_MESSAGE), 1);
}

Scenario(drain, an_open_request_may_still_move_data_and_call_other_peers)
{
	struct target *backend = target_start("127.0.0.1:0", NULL);
	struct outcome *stored = outcome_new();
	uint8_t *memory = buffer_new(LARGE), *data = pattern_new(LARGE, 2);

	open_both();
	fabrt_key_t key = serve_memory(memory, LARGE);
	fabrt_peer_t upstream = connect_now(server.rt, backend->address);
	struct outcome *held = start_held_call();
	struct outcome *drained = start_drain(0);
	assert_refused(start_call(METHOD_ECHO, NULL, 0));
	assert_ok(write_now(data, LARGE, &key, 0));
	assert_echoes(server.rt, upstream);

	in_case("the server's own operation outlasts the request");
	target_stop(backend);
	assert_ok(fabrt_write(server.rt, upstream, memory, LARGE, &backend->shared->key, 0,
			      &stored->op));
	assert_ok(fabrt_reply(server.rt, held_request(), 0, NULL, 0));
	assert_ends(held, 0);
	target_resume(backend);
	assert_ends(stored, 0);
	assert_bytes(backend->shared->memory, data, LARGE);
	assert_both_part(drained, 0);
	assert_status(await_item(&backend->shared->journal, FABRT_EVENT_PEER_DOWN, 0)->status,
		      -ESHUTDOWN);
}

static struct {
	fabrt_key_t key;
	uint8_t *data;
	unsigned in_flight, succeeded;
} stream;

static void write_again(void *arg, const fabrt_result_t *result)
{
	(void)arg;
	stream.in_flight--;
	stream.succeeded += result->status == 0;
	if (result->status < 0) {
		assert_status(result->status, -ESHUTDOWN);
		assert_equal(result->in_doubt, 0);
	}
	stream.in_flight += fabrt_write(pair.rt, pair.peer, stream.data, LARGE, &stream.key, 0,
					&(fabrt_op_t){.done = write_again}) == 0;
}

Scenario(drain, ends_an_endless_stream_of_writes_with_none_in_doubt)
{
	open_both();
	stream.key = serve_memory(buffer_new(LARGE), LARGE);
	stream.data = pattern_new(LARGE, 3);
	for (; stream.in_flight < 4; stream.in_flight++)
		assert_ok(fabrt_write(pair.rt, pair.peer, stream.data, LARGE, &stream.key, 0,
				      &(fabrt_op_t){.done = write_again}));
	turn_until(stream.succeeded > 0);
	assert_both_part(start_drain(0), 0);
	assert_equal(stream.in_flight, 0);
}

Scenario(drain, its_timeout_drops_the_peers_that_remain)
{
	inject_no_errors();
	open_both();
	struct outcome *held = start_held_call();
	struct outcome *drained = start_drain(30);
	assert_ends(drained, -ETIMEDOUT);
	assert_status(await_item(server.journal, FABRT_EVENT_PEER_DOWN, 0)->status, -ESHUTDOWN);
	assert_status(fabrt_reply(server.rt, held_request(), 0, NULL, 0), -ENOENT);
	/* The server's last frame races with the end of the connection. */
	cr_assert(await(held) == -ESHUTDOWN || held->result.status == -ECONNRESET);
	assert_equal(held->result.in_doubt, 1);
}

Scenario(drain, ends_when_it_is_cancelled_or_the_runtime_closes)
{
	open_both();
	struct outcome *held = start_held_call();
	struct outcome *drained = start_drain(0);
	assert_refused(start_call(METHOD_ECHO, NULL, 0));
	assert_ok(fabrt_cancel(server.rt, drained->ticket));
	assert_ends(drained, -ECANCELED);
	assert_equal(journal_count(server.journal, FABRT_EVENT_PEER_DOWN), 1);
	cr_assert_lt(await(held), 0);

	pair.peer = connect_now(pair.rt, listen_anywhere(server.rt));
	held = start_call(METHOD_HOLD, NULL, 0);
	await_item(server.journal, ITEM_MESSAGE, 1);
	drained = start_drain(0);
	runtime_close(server.rt);
	assert_equal(drained->calls, 1);
	assert_status(drained->result.status, -ECANCELED);
	cr_assert_lt(await(held), 0);
}

Scenario(drain, both_sides_may_drain_at_once)
{
	struct outcome *client_drained = outcome_new();

	open_both();
	struct outcome *held = start_held_call();
	struct outcome *drained = start_drain(0);
	assert_ok(fabrt_drain(pair.rt, &client_drained->op));
	assert_refused(start_call(METHOD_ECHO, NULL, 0));
	assert_ok(fabrt_reply(server.rt, held_request(), 0, NULL, 0));
	assert_ends(held, 0);
	assert_both_part(drained, 0);
	assert_ends(client_drained, 0);
}

Scenario(drain, does_not_wait_for_ever_for_a_stopped_or_absent_peer)
{
	struct target *target = target_start("127.0.0.1:0", NULL);
	struct outcome *waiting = outcome_with(FABRT_WAIT_FOR_READY);
	struct outcome *connected = outcome_with(FABRT_WAIT_FOR_READY);
	fabrt_peer_t peer;

	open_server("peer_timeout_ms=1000");
	assert_ok(fabrt_connect(server.rt, target->address, &peer, &connected->op));
	assert_ends(connected, 0);
	assert_ok(fabrt_connect(server.rt, text_new("127.0.0.1:%d", refusing_port()), &peer,
				&waiting->op));
	target_stop(target);
	assert_ends(start_drain(0), 0);
	assert_ends(waiting, -ESHUTDOWN);
	assert_status(await_item(server.journal, FABRT_EVENT_PEER_DOWN, 0)->status, -EHOSTDOWN);
	target_resume(target);
}
