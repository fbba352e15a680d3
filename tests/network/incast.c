/* Many peers that make one runtime buffer their data at once: the buffer_bytes setting. */
#include "harness.h"
#include "process.h"

#define MESSAGE (4 * MIB)
#define BUDGET "buffer_bytes=8MiB"

enum {
	CLIENTS = 24,
};

static size_t ended;

static void count_success(void *arg, const fabrt_result_t *result)
{
	(void)arg;
	assert_ok(result->status);
	ended++;
}

static const fabrt_op_t counted = {.done = count_success};

/* Without the budget, the target would hold about 96 MiB. */
Scenario(incast, large_messages_take_turns)
{
	const uint8_t *data = pattern_new(MESSAGE, 1);
	fabrt_peer_t peers[CLIENTS];
	size_t before;

	pair_open_with(NULL, BUDGET);
	for (size_t i = 0; i < CLIENTS; i++)
		peers[i] = connect_now(pair.rt, pair.target->address);
	before = peak_memory(pair.target->pid);
	for (size_t i = 0; i < CLIENTS; i++)
		assert_ok(fabrt_send(pair.rt, peers[i], METHOD_ECHO, data, MESSAGE, &counted));
	turn_until(ended == CLIENTS);
	if (!is_sanitized())
		assert_at_most(peak_memory(pair.target->pid), before + 48 * MIB);
}

/* In the scenarios below, pair.rt is the server. A client's loop turns only when the test says. */

static size_t large_replies;

static void reply_large(void *arg, const fabrt_message_t *message)
{
	large_replies++;
	assert_ok(fabrt_reply(message->rt, message->request, 0, arg, MESSAGE));
}

struct client {
	fabrt_t *rt;
	fabrt_peer_t peer;
};

static const char *open_server(const char *settings)
{
	pair.rt = runtime_open(settings);
	assert_ok(fabrt_serve(pair.rt, METHOD_HOLD, reply_large, buffer_new(MESSAGE)));
	return text_new("127.0.0.1:%d", fabrt_listen(pair.rt, "127.0.0.1:0"));
}

/* Returns a client that has asked for large replies, and does not read them. */
static struct client stall_client(const char *address, size_t calls)
{
	struct client client;
	size_t before = ended;

	assert_ok(fabrt_open(&client.rt, NULL));
	assert_ok(fabrt_connect(client.rt, address, &client.peer, &counted));
	turn_until(fabrt_step(client.rt, 0) >= 0 && ended > before);
	for (size_t i = 0; i < calls; i++)
		assert_ok(fabrt_call(client.rt, client.peer, METHOD_HOLD, NULL, 0, &counted));
	cr_assert_geq(fabrt_step(client.rt, 0), 0);
	ended = before;
	return client;
}

/* Turns the clients' loops until `operations` have ended in all, and then closes the clients. */
static void finish_clients(const struct client *clients, size_t count, size_t operations)
{
	for (uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS; ended < operations;) {
		for (size_t i = 0; i < count; i++)
			cr_assert_geq(fabrt_step(clients[i].rt, 0), 0);
		turn_before(SOURCE_LINE(ended), deadline_ms, 0);
	}
	for (size_t i = 0; i < count; i++)
		assert_ok(fabrt_close(clients[i].rt));
}

Scenario(incast, stalled_peers_hold_the_budget_and_small_calls_go_on)
{
	const char *address = open_server(BUDGET " peer_timeout_ms=60000");
	fabrt_t *other = runtime_open(NULL);
	fabrt_peer_t peer = connect_now(other, address);
	struct client clients[6];

	for (size_t i = 0; i < LENGTH(clients); i++)
		clients[i] = stall_client(address, 2);
	turn_until(large_replies >= 2);
	turn_for_ms(100);
	assert_at_most(large_replies, 3);
	assert_echoes(other, peer);

	finish_clients(clients, LENGTH(clients), 2 * LENGTH(clients));
}

static bool is_served[8];

static void note_client_and_reply(void *arg, const fabrt_message_t *message)
{
	is_served[*(const uint8_t *)message->data] = true;
	reply_large(arg, message);
}

/* All calls are admitted before the first handler runs. A client stops its loop as soon as its call
 * has been handled, so the server keeps almost all of each reply. The budget has room for two. */
Scenario(incast, large_calls_wait_for_room_for_their_replies)
{
	const char *address = open_server(BUDGET " peer_timeout_ms=60000");
	struct client clients[LENGTH(is_served)];
	uint64_t deadline_ms;

	assert_ok(fabrt_serve(pair.rt, METHOD_HOLD, note_client_and_reply, buffer_new(MESSAGE)));
	for (size_t i = 0; i < LENGTH(clients); i++)
		clients[i] = stall_client(address, 0);
	for (size_t i = 0; i < LENGTH(clients); i++) {
		uint8_t *data = buffer_new(300 * KIB);

		data[0] = (uint8_t)i;
		assert_ok(fabrt_call(clients[i].rt, clients[i].peer, METHOD_HOLD, data, 300 * KIB,
				     &counted));
	}
	deadline_ms = now_ms() + WAIT_TIMEOUT_MS;
	for (int turns = 0; turns < 200; turns += large_replies >= 2) {
		for (size_t i = 0; i < LENGTH(clients); i++)
			cr_assert(is_served[i] || fabrt_step(clients[i].rt, 0) >= 0);
		turn_before(SOURCE_LINE(large_replies), deadline_ms, 0);
	}
	assert_at_most(large_replies, 3);
	finish_clients(clients, LENGTH(clients), LENGTH(clients));
}

Scenario(incast, a_peer_that_is_paused_in_mid_message_holds_back_no_other)
{
	const char *address = open_server("buffer_bytes=1MiB peer_timeout_ms=60000");
	const uint8_t *data = buffer_new(MESSAGE);
	struct client paused = stall_client(address, 0);
	fabrt_peer_t accepted = await_item(events_of(pair.rt), FABRT_EVENT_PEER_UP, 0)->peer;
	fabrt_t *other = runtime_open(NULL);
	fabrt_peer_t peer = connect_now(other, address);
	uint64_t frames = counter(pair.rt, "frames.received");

	assert_ok(fabrt_send(paused.rt, paused.peer, METHOD_ECHO, data, MESSAGE, &counted));
	cr_assert_geq(fabrt_step(paused.rt, 0), 0);
	turn_until(counter(pair.rt, "frames.received") > frames + 1);
	assert_ok(fabrt_peer_pause(pair.rt, accepted));
	assert_ok(fabrt_send(other, peer, METHOD_ECHO, data, MESSAGE, &counted));
	turn_until(ended == 1);

	assert_ok(fabrt_peer_resume(pair.rt, accepted));
	turn_until(fabrt_step(paused.rt, 0) >= 0 && ended == 2);
	assert_ok(fabrt_close(paused.rt));
}

Scenario(incast, one_stalled_peer_leaves_room_for_large_replies_to_others)
{
	const char *address = open_server("buffer_bytes=32MiB peer_timeout_ms=60000");
	fabrt_t *other = runtime_open(NULL);
	fabrt_peer_t peer = connect_now(other, address);
	const size_t calls = 16;
	struct client stalled = stall_client(address, calls);

	turn_until(large_replies >= 2);
	assert_ok(fabrt_call(other, peer, METHOD_HOLD, NULL, 0, &counted));
	turn_until(ended == 1);
	assert_at_most(large_replies, 4);

	finish_clients(&stalled, 1, 1 + calls);
}
