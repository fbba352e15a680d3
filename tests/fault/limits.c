/* The limits at their default values, against a peer that does not help. */
#include "fault.h"

enum {
	QUEUE_OPS = 65536,
	MAX_REQUESTS = 65536,
	MAX_PEERS = 4096,
	MAX_SEGMENTS = 1 << 20,
};
#define QUEUE_BYTES (64 * MIB)

static int send_counted(struct tally *tally, const void *data, size_t len)
{
	return fabrt_send(pair.rt, pair.peer, METHOD_ECHO, data, len, &tally->op);
}

static void assert_queue_holds(size_t count, size_t len)
{
	uint8_t *data = pattern_new(len, 1);
	struct tally *sends = tally_new();

	pair_open_with(LONG_TIMEOUT, NULL);
	target_stop(pair.target);
	for (size_t i = 0; i < count; i++)
		assert_ok(send_counted(sends, data, len));
	assert_status(send_counted(sends, data, 1), -EAGAIN);
	turn_for_ms(QUIET_MS);
	assert_status(send_counted(sends, data, 1), -EAGAIN);

	target_kill(pair.target);
	await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
	assert_equal(sends->failed, count);
	assert_equal(journal_count(pair.events, FABRT_EVENT_WRITABLE), 0);
}

Scenario(limits, a_stopped_peers_queue_holds_queue_ops)
{
	assert_queue_holds(QUEUE_OPS, 8);
}

Scenario(limits, a_stopped_peers_queue_holds_queue_bytes)
{
	assert_queue_holds(QUEUE_BYTES / MIB, MIB);
}

/* -EAGAIN would wrongly promise that these operations fit later. */
Scenario(limits, what_can_never_fit_says_so_even_to_a_full_queue)
{
	fabrt_segment_t *segments = buffer_new((MAX_SEGMENTS + 1) * sizeof(*segments));
	uint8_t *data = buffer_new(FABRT_MESSAGE_MAX + 1);

	pair_open_with("queue_ops=1", NULL);
	target_stop(pair.target);
	start_send(METHOD_NOTE, NULL, 0);
	assert_status(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, data, 1, never()), -EAGAIN);
	assert_status(
		fabrt_send(pair.rt, pair.peer, METHOD_NOTE, data, FABRT_MESSAGE_MAX + 1, never()),
		-EMSGSIZE);
	assert_status(
		fabrt_call(pair.rt, pair.peer, METHOD_NOTE, data, FABRT_MESSAGE_MAX + 1, never()),
		-EMSGSIZE);
	assert_status(fabrt_writev(pair.rt, pair.peer, segments, MAX_SEGMENTS + 1, never()),
		      -E2BIG);
	assert_status(fabrt_readv(pair.rt, pair.peer, segments, MAX_SEGMENTS + 1, never()), -E2BIG);
}

static void leave_unanswered(void *count, const fabrt_message_t *message)
{
	(void)message;
	++*(size_t *)count;
}

static void count_given_up(void *count, fabrt_event_t event, const fabrt_result_t *result)
{
	*(size_t *)count += event == FABRT_EVENT_GIVEN_UP && result->status == -ECANCELED;
}

/* The client's queue is empty again after each round, so only the server's limit stops it. */
Scenario(limits, calls_that_are_given_up_still_count_towards_max_requests)
{
	fabrt_t *server = runtime_open_without_journal(LONG_TIMEOUT);
	size_t *held = buffer_new(sizeof(*held));
	size_t *given_up = buffer_new(sizeof(*given_up));
	struct tally *calls = tally_new();
	fabrt_ticket_t tickets[4096];

	assert_ok(fabrt_serve(server, METHOD_HOLD, leave_unanswered, held));
	assert_ok(fabrt_on_event(server, count_given_up, given_up));
	pair.rt = runtime_open(LONG_TIMEOUT);
	pair.peer = connect_now(pair.rt, loopback_address(fabrt_listen(server, "127.0.0.1:0")));
	while (*held < MAX_REQUESTS) {
		for (size_t i = 0; i < LENGTH(tickets); i++) {
			calls->op.ticket = &tickets[i];
			assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_HOLD, NULL, 0, &calls->op));
		}
		assert_ok(flush_now());
		assert_equal(calls->ended + LENGTH(tickets), *held);
		for (size_t i = 0; i < LENGTH(tickets); i++)
			assert_ok(fabrt_cancel(pair.rt, tickets[i]));
	}
	turn_until(*given_up >= MAX_REQUESTS);
	assert_ends(start_call(METHOD_HOLD, NULL, 0), -EBUSY);
	assert_equal(*held, MAX_REQUESTS);
	assert_ends(start_send(METHOD_ECHO, NULL, 0), 0);
	assert_equal(*given_up, MAX_REQUESTS);
}

Scenario(limits, peers_that_are_not_up_yet_count_towards_max_peers)
{
	struct tally *connects = tally_new();
	const char *address;
	fabrt_peer_t peer;
	fabrt_t *rt;
	int port;

	need_fds(MAX_PEERS + 100);
	rt = runtime_open(LONG_TIMEOUT);
	tcp_listen(&port);
	address = loopback_address(port);
	for (int i = 0; i < MAX_PEERS; i++)
		assert_ok(fabrt_connect(rt, address, &peer, &connects->op));
	assert_status(fabrt_connect(rt, address, &(fabrt_peer_t){0}, never()), -EBUSY);

	assert_ok(fabrt_disconnect(rt, peer));
	turn_until(connects->ended == 1);
	assert_ok(fabrt_connect(rt, address, &peer, &connects->op));
	runtime_close(rt);
	assert_equal(connects->failed, MAX_PEERS + 1);
}
