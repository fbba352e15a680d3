/* What a server can do about its clients: pause them, and learn that they have abandoned a call. */
#include "harness.h"

enum {
	MAX_TAKEN = 64,
	TIMEOUT_MS = 1000,
};

/* Both sides are in this process, since the test decides what the server does when. */
static struct {
	fabrt_t *rt;
	fabrt_peer_t peer;
	bool pauses; /* in each handler */
	size_t taken;
	uint32_t timeouts_ms[MAX_TAKEN];
	uint64_t values[MAX_TAKEN];
	fabrt_request_t requests[MAX_TAKEN];
} server;

static void take(void *arg, const fabrt_message_t *message)
{
	size_t at = server.taken++ % MAX_TAKEN;

	(void)arg;
	memcpy(&server.values[at], message->data, sizeof(uint64_t));
	server.timeouts_ms[at] = message->timeout_ms;
	server.requests[at] = message->request;
	if (message->request.id)
		assert_ok(fabrt_request_attach(message->rt, message->request, &server.values[at]));
	if (server.pauses)
		assert_ok(fabrt_peer_pause(message->rt, message->peer));
}

static void open_both(const char *settings)
{
	server.rt = runtime_open(settings);
	assert_ok(fabrt_serve(server.rt, METHOD_HOLD, take, NULL));
	pair.rt = runtime_open(settings);
	pair.events = events_of(pair.rt);
	pair.peer = connect_now(pair.rt,
				text_new("127.0.0.1:%d", fabrt_listen(server.rt, "127.0.0.1:0")));
	server.peer = await_item(events_of(server.rt), FABRT_EVENT_PEER_UP, 0)->peer;
}

static struct outcome *start_hold(uint64_t value)
{
	return start_call(METHOD_HOLD, &value, sizeof(value));
}

static size_t times_given_up(void)
{
	assert_echoes(pair.rt, pair.peer);
	assert_echoes(pair.rt, pair.peer);
	return journal_count(events_of(server.rt), FABRT_EVENT_GIVEN_UP);
}

static void assert_given_up(size_t index, int status)
{
	const struct journal_item *event =
		await_item(events_of(server.rt), FABRT_EVENT_GIVEN_UP, index);

	assert_status(event->status, status);
	assert_equal(event->peer.id, server.peer.id);
	assert_equal(event->request.id, server.requests[index].id);
	cr_assert_eq(event->op_arg, &server.values[index]);
	cr_assert(event->has_detail);
	assert_ok(fabrt_reply(server.rt, event->request, 0, NULL, 0));
}

Scenario(requests, a_pause_holds_back_even_what_shares_a_frame_and_loses_nothing)
{
	struct outcome *calls[5];

	open_both(NULL);
	server.pauses = true;
	for (size_t i = 0; i < LENGTH(calls); i++)
		calls[i] = start_hold(i);
	for (size_t i = 0; i < LENGTH(calls); i++) {
		turn_until(server.taken > i);
		assert_ok(fabrt_reply(server.rt, server.requests[i], 0, NULL, 0));
		assert_ends(calls[i], 0);
		assert_echoes(server.rt, server.peer);
		assert_equal(server.taken, i + 1);
		assert_equal(server.values[i], i);
		assert_ok(fabrt_peer_resume(server.rt, server.peer));
		assert_equal(server.taken, i + 1);
	}
	assert_echoes(pair.rt, pair.peer);
}

Scenario(requests, a_paused_peer_fills_its_own_queue_and_stays_up_while_others_are_served)
{
	uint8_t *message = buffer_new(4 * KIB), *memory = buffer_new(LARGE);
	struct outcome *written = outcome_new();
	struct registration registration;
	size_t sent = 0;
	fabrt_t *other;

	open_both(text_new("peer_timeout_ms=%d queue_bytes=1MiB", TIMEOUT_MS));
	assert_ok(fabrt_peer_pause(server.rt, server.peer));
	assert_ok(fabrt_peer_pause(server.rt, server.peer));
	while (fabrt_send(pair.rt, pair.peer, METHOD_HOLD, message, 4 * KIB, NULL) == 0)
		sent++;
	registration = register_local(memory, LARGE, ALL_RIGHTS);
	assert_ok(fabrt_write(server.rt, server.peer, pattern_new(LARGE, 1), LARGE,
			      &registration.key, 0, &written->op));
	assert_ends(written, 0);
	other = runtime_open(NULL);
	assert_echoes(other, connect_now(other, text_new("127.0.0.1:%d",
							 fabrt_listen(server.rt, "127.0.0.1:0"))));
	turn_for_ms(TIMEOUT_MS * 3 / 2);
	assert_equal(server.taken, 0);
	assert_equal(journal_count(pair.events, FABRT_EVENT_WRITABLE), 0);

	assert_ok(fabrt_peer_resume(server.rt, server.peer));
	assert_ok(flush_now());
	assert_equal(server.taken, sent);
}

Scenario(requests, writes_and_reads_pass_the_messages_of_a_paused_peer)
{
	const size_t sizes[] = {SMALL, LARGE};
	uint8_t *message = buffer_new(4 * KIB), *memory = buffer_new(LARGE);
	fabrt_region_t region = {.addr = memory, .len = LARGE, .access = ALL_RIGHTS};
	fabrt_mem_t mem;
	fabrt_key_t key;

	open_both("queue_bytes=4MiB");
	assert_ok(fabrt_register(server.rt, &region, &mem));
	assert_ok(fabrt_key(server.rt, mem, &key));
	assert_ok(fabrt_peer_pause(server.rt, server.peer));
	for (size_t i = 0; i < 512; i++)
		assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_HOLD, message, 4 * KIB, NULL));
	for (size_t i = 0; i < LENGTH(sizes); i++) {
		const uint8_t *data = pattern_new(sizes[i], i + 1);
		uint8_t *fetched = buffer_new(sizes[i]);

		assert_ok(write_now(data, sizes[i], &key, 0));
		assert_ok(read_now(fetched, sizes[i], &key, 0));
		assert_bytes(fetched, data, sizes[i]);
	}
	assert_equal(server.taken, 0);
}

/* One of two runtimes that have paused each other. */
struct end {
	fabrt_t *rt;
	fabrt_peer_t peer;
	uint8_t *memory;
	fabrt_key_t key;
};

static void pause_and_fill_queue(struct end *end, size_t message_len)
{
	fabrt_region_t region = {.addr = end->memory, .len = LARGE, .access = ALL_RIGHTS};
	uint8_t *message = buffer_new(message_len);
	fabrt_mem_t mem;
	int rc;

	assert_ok(fabrt_register(end->rt, &region, &mem));
	assert_ok(fabrt_key(end->rt, mem, &end->key));
	assert_ok(fabrt_peer_pause(end->rt, end->peer));
	do
		rc = fabrt_send(end->rt, end->peer, METHOD_HOLD, message, message_len, NULL);
	while (rc == 0);
	assert_status(rc, -EAGAIN);
}

/* A vector has bytes that count against queue_bytes. */
static int submit_vector(const struct end *from, const struct end *to, bool is_write,
			 uint8_t *buffer, size_t len, const fabrt_op_t *op)
{
	fabrt_segment_t segments[] = {
		{.addr = buffer + 1, .len = len - 1, .key = &to->key, .offset = 1},
		{.addr = buffer, .len = 1, .key = &to->key},
	};

	return (is_write ? fabrt_writev : fabrt_readv)(from->rt, from->peer, segments, 2, op);
}

static void assert_both_transfer(const struct end ends[2], bool is_write, size_t len)
{
	struct outcome *outcomes[2];
	uint8_t *buffers[2];

	in_case("%s of %zu bytes", is_write ? "writes" : "reads", len);
	for (size_t i = 0; i < 2; i++) {
		buffers[i] = pattern_new(len, next_moment());
		outcomes[i] = outcome_with(is_write ? FABRT_NOTIFY : 0);
		assert_ok(submit_vector(&ends[i], &ends[!i], is_write, buffers[i], len,
					&outcomes[i]->op));
	}
	for (size_t i = 0; i < 2; i++) {
		assert_ends(outcomes[i], 0);
		assert_bytes(buffers[i], ends[!i].memory, len);
	}
}

static void assert_transfers_pass_mutual_pauses(const char *settings, size_t message_len)
{
	struct outcome *first = outcome_new();
	uint8_t *buffer = buffer_new(SMALL);
	struct end ends[2];

	open_both(settings);
	ends[0] = (struct end){pair.rt, pair.peer, .memory = pattern_new(LARGE, 1)};
	ends[1] = (struct end){server.rt, server.peer, .memory = pattern_new(LARGE, 2)};
	pause_and_fill_queue(&ends[0], message_len);
	pause_and_fill_queue(&ends[1], message_len);
	turn_for_ms(20); /* so that the messages use up their credit first */
	for (int is_write = 0; is_write < 2; is_write++) {
		assert_both_transfer(ends, is_write, SMALL);
		assert_both_transfer(ends, is_write, LARGE);
	}
	assert_equal(journal_count(pair.events, FABRT_EVENT_NOTIFY), 2);
	assert_equal(journal_count(pair.events, FABRT_EVENT_WRITABLE), 0);

	in_case("a second transfer waits only for the first");
	assert_ok(submit_vector(&ends[0], &ends[1], false, buffer, SMALL, &first->op));
	assert_status(submit_vector(&ends[0], &ends[1], false, buffer, SMALL, never()), -EAGAIN);
	await_item(pair.events, FABRT_EVENT_WRITABLE, 0);
	assert_ends(first, 0);
	assert_both_transfer(ends, false, SMALL);
	assert_equal(server.taken, 0);

	in_case("the refused message gets its own event");
	assert_ok(fabrt_peer_resume(server.rt, server.peer));
	await_item(pair.events, FABRT_EVENT_WRITABLE, 1);
	assert_ok(flush_now());
}

Scenario(requests, two_sides_that_pause_each_other_can_transfer_at_queue_bytes)
{
	assert_transfers_pass_mutual_pauses("queue_bytes=4MiB", 2 * MIB);
}

Scenario(requests, two_sides_that_pause_each_other_can_transfer_at_queue_ops)
{
	assert_transfers_pass_mutual_pauses("queue_ops=512", 4 * KIB);
}

Scenario(requests, a_paused_peer_that_leaves_is_reported_and_runs_no_handler)
{
	struct outcome *call;

	open_both(NULL);
	assert_ok(fabrt_peer_pause(server.rt, server.peer));
	call = start_hold(1);
	assert_echoes(server.rt, server.peer);
	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	assert_ends(call, -ECANCELED);
	await_item(events_of(server.rt), FABRT_EVENT_PEER_DOWN, 0);
	assert_equal(server.taken, 0);
	assert_status(fabrt_peer_resume(server.rt, server.peer), -ENOTCONN);
	assert_status(fabrt_peer_pause(server.rt, server.peer), -ENOTCONN);
}

Scenario(requests, a_cancel_is_heard_whether_or_not_the_handler_had_run_and_even_in_a_pause)
{
	struct outcome *early, *late;

	open_both(NULL);
	server.pauses = true;
	early = start_hold(1);
	late = start_hold(2);
	turn_until(server.taken == 1);
	assert_echoes(server.rt, server.peer);
	assert_ok(fabrt_cancel(pair.rt, early->ticket));
	assert_ok(fabrt_cancel(pair.rt, late->ticket));
	assert_ends(early, -ECANCELED);
	assert_ends(late, -ECANCELED);
	assert_given_up(0, -ECANCELED);
	assert_equal(server.taken, 1);

	server.pauses = false;
	assert_ok(fabrt_peer_resume(server.rt, server.peer));
	assert_given_up(1, -ECANCELED);
	assert_equal(times_given_up(), 2);
}

Scenario(requests, a_pause_is_taken_off_the_time_that_a_caller_will_wait)
{
	enum {
		PAUSE_MS = 300,
		LONG_MS = 600000,
	};
	struct outcome *patient = outcome_new(), *hasty = outcome_new();

	open_both(NULL);
	server.pauses = true;
	start_hold(0); /* the three share a frame */
	patient->op.timeout_ms = LONG_MS;
	hasty->op.timeout_ms = PAUSE_MS;
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_HOLD, &(uint64_t){1}, 8, &patient->op));
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_HOLD, &(uint64_t){2}, 8, &hasty->op));
	turn_until(server.taken == 1);
	server.pauses = false;
	turn_for_ms(PAUSE_MS + 10);
	assert_ends(hasty, -ETIMEDOUT);
	assert_ok(fabrt_peer_resume(server.rt, server.peer));
	turn_until(server.taken == 3);
	check_between(SOURCE_LINE(timeout_ms), server.timeouts_ms[1], LONG_MS / 2,
		      LONG_MS - PAUSE_MS);
	assert_equal(server.timeouts_ms[2], 1);
}

Scenario(requests, a_timeout_is_heard)
{
	struct outcome *call = outcome_new();

	open_both(NULL);
	call->op.timeout_ms = 300;
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_HOLD, &(uint64_t){1}, 8, &call->op));
	assert_ends(call, -ETIMEDOUT);
	cr_assert(call->result.in_doubt);
	assert_given_up(0, -ETIMEDOUT);
	assert_equal(times_given_up(), 1);
}

Scenario(requests, nothing_is_heard_of_a_call_that_was_answered_or_never_left)
{
	struct outcome *crossed, *unsent;

	progress_only_in_steps();
	open_both(NULL);
	crossed = start_hold(1);
	assert_ok(flush_now());
	assert_ok(fabrt_reply(server.rt, server.requests[0], 0, NULL, 0));
	assert_status(fabrt_request_attach(server.rt, server.requests[0], NULL), -ENOENT);
	assert_ok(fabrt_cancel(pair.rt, crossed->ticket));
	unsent = start_hold(2);
	assert_ok(fabrt_cancel(pair.rt, unsent->ticket));
	assert_ends(crossed, -ECANCELED);
	assert_ends(unsent, -ECANCELED);
	assert_equal(times_given_up(), 0);
	assert_equal(server.taken, 1);
}
