/* A peer's life: coming up, going down, and what that does to its operations. */
#include <sys/socket.h>

#include "harness.h"

enum {
	ONE_OF_EACH = 8,
	DETECTED_WITHIN_MS = 1000,
};

static void start_one_of_each(struct outcome *started[ONE_OF_EACH], const fabrt_key_t *key)
{
	static const fabrt_atomic_t add = {.kind = FABRT_ATOMIC_ADD, .width = 8, .operand = 1};

	started[0] = start_send(METHOD_NOTE, "first", 5);
	started[1] = start_call(METHOD_NOTE, "second", 6);
	started[2] = start_write(pattern_new(SMALL, 1), SMALL, key, 0);
	started[3] = start_write(pattern_new(LARGE, 2), LARGE, key, MIB);
	started[4] = start_read(buffer_new(SMALL), SMALL, key, 8 * MIB);
	started[5] = start_read(buffer_new(LARGE), LARGE, key, 8 * MIB);
	started[6] = outcome_new();
	assert_ok(fabrt_atomic(pair.rt, pair.peer, &add, key, 16 * MIB, &started[6]->op));
	started[7] = start_flush();
}

static void assert_all_end(struct outcome *started[ONE_OF_EACH], int status)
{
	for (size_t i = 0; i < ONE_OF_EACH; i++) {
		in_case("operation %zu", i);
		assert_ends(started[i], status);
	}
}

static const struct journal_item *assert_down_after(struct outcome *started[ONE_OF_EACH])
{
	const struct journal_item *down = await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);

	assert_equal(down->peer.id, pair.peer.id);
	assert_equal(down->in_doubt, 0);
	for (size_t i = 0; i < ONE_OF_EACH; i++)
		assert_at_most(started[i]->moment, down->moment);
	assert_status(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, never()), -ENOTCONN);
	assert_equal(counter(pair.rt, "peers.open"), 0);
	return down;
}

Scenario(peers, operations_queue_behind_the_handshake)
{
	struct outcome *connected = outcome_new();
	struct outcome *started[ONE_OF_EACH];
	const struct journal_item *first;

	pair_prepare(NULL, NULL);
	target_stop(pair.target);
	assert_ok(fabrt_connect(pair.rt, pair.target->address, &pair.peer, &connected->op));
	start_one_of_each(started, pair.key);
	turn_for_ms(20);
	assert_equal(connected->calls + pair.events->length, 0);

	target_resume(pair.target);
	assert_all_end(started, 0);
	assert_ends(connected, 0);
	assert_equal(connected->result.peer.id, pair.peer.id);
	assert_at_most(await_item(pair.events, FABRT_EVENT_PEER_UP, 0)->moment, started[0]->moment);
	assert_bytes(pair.target_memory, pattern_new(SMALL, 1), SMALL);
	assert_bytes(pair.target_memory + MIB, pattern_new(LARGE, 2), LARGE);

	first = await_item(pair.target_journal, ITEM_MESSAGE, 0);
	assert_equal(first->digest, digest_of("first", 5));
	assert_equal(pair.target_journal->items[0].kind, FABRT_EVENT_PEER_UP);
	assert_equal(pair.target_journal->items[0].peer.id, first->peer.id);
}

Scenario(peers, an_absent_one_fails_its_operations_at_once)
{
	struct outcome *connected = outcome_new();
	struct outcome *started[ONE_OF_EACH];
	const char *address;
	uint64_t start_ms;
	fabrt_key_t key;
	int port = 0;

	progress_only_in_steps();
	loopback_socket(SOCK_STREAM, &port); /* The port is this test's, and nobody listens. */
	address = text_new("127.0.0.1:%d", port);
	pair.rt = runtime_open(NULL);
	key = register_local(buffer_new(TARGET_MEMORY), TARGET_MEMORY, ALL_RIGHTS).key;
	assert_ok(fabrt_connect(pair.rt, address, &pair.peer, &connected->op));
	start_one_of_each(started, &key);

	start_ms = now_ms();
	assert_ends(connected, -ECONNREFUSED);
	assert_all_end(started, -ECONNREFUSED);
	assert_at_most(now_ms() - start_ms, DETECTED_WITHIN_MS);
	cr_assert(strstr(connected->result.detail, address), "%s", connected->result.detail);
	for (size_t i = 0; i < ONE_OF_EACH; i++)
		assert_equal(started[i]->result.in_doubt, 0);
	assert_status(fabrt_flush(pair.rt, pair.peer, never()), -ENOTCONN);
	assert_equal(events_of(pair.rt)->length, 0);

	in_case("without a callback");
	assert_ok(fabrt_connect(pair.rt, address, &pair.peer, NULL));
	assert_status(await_item(events_of(pair.rt), FABRT_EVENT_ERROR, 0)->status, -ECONNREFUSED);
}

Scenario(peers, a_killed_one_fails_its_operations_at_once)
{
	struct outcome *started[ONE_OF_EACH];
	struct outcome *held;
	uint64_t start_ms;

	pair_open();
	if (!stopped_peer_serves(LARGE)) /* This write imports the rkey. */
		assert_ok(write_now(buffer_new(LARGE), LARGE, pair.key, 0));
	held = start_call(METHOD_HOLD, NULL, 0);
	await_item(pair.target_journal, ITEM_MESSAGE, 0);
	target_stop(pair.target);
	start_one_of_each(started, pair.key);
	turn_for_ms(20);
	target_kill(pair.target);

	start_ms = now_ms();
	assert_all_end(started, -ECONNRESET);
	assert_ends(held, -ECONNRESET);
	assert_status(assert_down_after(started)->status, -ECONNRESET);
	assert_at_most(now_ms() - start_ms, DETECTED_WITHIN_MS);
	assert_equal(held->result.in_doubt, 1);
	cr_assert(strstr(held->result.detail, pair.target->address), "%s", held->result.detail);
}

static void copy_address_at_down(void *text, fabrt_event_t event, const fabrt_result_t *result)
{
	if (event == FABRT_EVENT_PEER_DOWN)
		assert_ok(fabrt_peer_address(result->rt, result->peer, text, 64));
}

Scenario(peers, the_death_of_an_idle_one_is_noticed_and_harms_no_other)
{
	struct target *other = target_spawn("127.0.0.1:0", NULL);
	char *address = buffer_new(64);
	fabrt_peer_t survivor;
	uint64_t start_ms;

	pair_open();
	target_await_ready(other);
	survivor = connect_now(pair.rt, other->address);
	assert_ok(fabrt_on_event(pair.rt, copy_address_at_down, address));
	assert_equal(counter(pair.rt, "peers.open"), 2);
	target_kill(pair.target);

	start_ms = now_ms();
	assert_status(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, -ECONNRESET);
	assert_at_most(now_ms() - start_ms, DETECTED_WITHIN_MS);
	cr_assert_str_eq(address, pair.target->address);
	assert_echoes(pair.rt, survivor);
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 1);
}

Scenario(peers, disconnect_cancels_its_operations_and_tells_both_sides)
{
	struct outcome *started[ONE_OF_EACH];

	pair_open();
	await_item(pair.target_journal, FABRT_EVENT_PEER_UP, 0);
	target_stop(pair.target);
	start_one_of_each(started, pair.key);
	turn(0);
	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	assert_equal(started[0]->calls + journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 0);
	assert_all_end(started, -ECANCELED);
	assert_down_after(started);
	target_resume(pair.target);
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);

	in_case("by the side that accepted");
	pair.peer = connect_now(pair.rt, pair.target->address);
	assert_ends(start_call(METHOD_DISCONNECT, NULL, 0), -ECONNRESET);
	await_item(pair.events, FABRT_EVENT_PEER_DOWN, 1);

	target_finish(pair.target);
	runtime_close(pair.rt);
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_UP), 2);
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 2);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_UP), 2);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN), 2);
}

static void record_and_reply(void *journal, const fabrt_message_t *message)
{
	struct journal_item item = item_of_message(message);

	journal_add(journal, &item);
	assert_ok(fabrt_reply(message->rt, message->request, 0, NULL, 0));
}

Scenario(peers, each_has_its_own_data_in_results_messages_and_events)
{
	fabrt_peer_t peers[2];
	int data[2];

	pair_prepare(NULL, NULL);
	assert_ok(fabrt_serve(pair.rt, METHOD_ECHO, record_and_reply, pair.events));
	for (size_t i = 0; i < 2; i++) {
		assert_ok(fabrt_connect(pair.rt, pair.target->address, &peers[i], NULL));
		assert_ok(fabrt_peer_attach(pair.rt, peers[i], &data[i]));
	}
	for (size_t i = 0; i < 2; i++) {
		struct outcome *called = outcome_new();

		assert_ok(fabrt_call(pair.rt, peers[i], METHOD_CALL_BACK, NULL, 0, &called->op));
		assert_ends(called, 0);
		assert_ok(fabrt_disconnect(pair.rt, peers[i]));
		cr_assert_eq(called->result.peer_data, &data[i]);
		cr_assert_eq(await_item(pair.events, ITEM_MESSAGE, i)->peer_data, &data[i]);
		assert_equal(await_item(pair.events, ITEM_MESSAGE, i)->peer.id, peers[i].id);
		cr_assert_eq(await_item(pair.events, FABRT_EVENT_PEER_DOWN, i)->peer_data,
			     &data[i]);
	}
}

Scenario(peers, max_peers_is_enforced_on_each_side)
{
	struct outcome *refused = outcome_new();
	fabrt_peer_t peer;

	pair_open_with("max_peers=1", "max_peers=1");
	assert_status(fabrt_connect(pair.rt, pair.target->address, &peer, never()), -EBUSY);
	assert_ok(fabrt_connect(runtime_open(NULL), pair.target->address, &peer, &refused->op));
	assert_ends(refused, -EBUSY);
	assert_echoes(pair.rt, pair.peer);

	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
	assert_echoes(pair.rt, connect_now(pair.rt, pair.target->address));
}
