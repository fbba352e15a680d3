/* Replies that are sent just before a disconnect arrive, however busy either side is. */
#include "local.h"

enum {
	/* Each in a frame of its own, and no more than there are credits for. */
	REPLIES = 3,
	/* Longer than a runtime waits for the last frames of a peer that has hung up. */
	LONG_STALL_MS = 250,
	/* Longer than a time slice. */
	SHORT_STALL_MS = 15,
};

struct server {
	fabrt_t *rt;
	fabrt_peer_t client;
	fabrt_request_t held[REPLIES];
	size_t held_count;
};

static void hold(void *arg, const fabrt_message_t *message)
{
	struct server *server = arg;

	server->client = message->peer;
	server->held[server->held_count++] = message->request;
}

static struct server *serve_held_calls(struct outcome **calls, size_t count)
{
	struct server *server = buffer_new(sizeof(*server));

	use_provider("local");
	server->rt = runtime_open(LONG_TIMEOUT);
	assert_ok(fabrt_serve(server->rt, METHOD_HOLD, hold, server));
	pair.rt = runtime_open(LONG_TIMEOUT);
	pair.peer = connect_now(pair.rt, loopback_address(fabrt_listen(server->rt, "127.0.0.1:0")));
	for (size_t i = 0; i < count; i++)
		calls[i] = start_call(METHOD_HOLD, NULL, 0);
	turn_until(server->held_count == count);
	return server;
}

Scenario(final_send, a_caller_that_stalls_gets_every_reply_in_the_ring)
{
	struct outcome *calls[REPLIES];
	struct server *server = serve_held_calls(calls, REPLIES);

	for (size_t i = 0; i < REPLIES; i++) {
		assert_ok(fabrt_reply(server->rt, server->held[i], 0, NULL, 0));
		assert_at_least(fabrt_step(server->rt, 0), 0);
	}
	runtime_close(server->rt);
	assert_at_least(fabrt_step(pair.rt, 0), 0);
	usleep(LONG_STALL_MS * 1000);
	for (size_t i = 0; i < REPLIES; i++)
		assert_ends(calls[i], 0);
	assert_equal(await_item(events_of(pair.rt), FABRT_EVENT_PEER_DOWN, 0)->status, -ECONNRESET);
}

static void stall(void *arg, const fabrt_result_t *result)
{
	(void)arg;
	(void)result;
	usleep(SHORT_STALL_MS * 1000);
}

static void queue_a_slow_callback(fabrt_t *rt)
{
	fabrt_ticket_t ticket;

	assert_ok(fabrt_after(rt, UINT32_MAX, &(fabrt_op_t){.done = stall, .ticket = &ticket}));
	assert_ok(fabrt_cancel(rt, ticket));
}

/* The teardown waits its turn behind the callbacks, while the link is still polled. */
Scenario(final_send, frames_that_come_behind_a_disconnect_do_not_cost_the_reply)
{
	struct outcome *call;
	struct server *server = serve_held_calls(&call, 1);

	for (size_t i = 0; i < 2; i++) {
		start_send(METHOD_ECHO, NULL, 0);
		assert_at_least(fabrt_step(pair.rt, 0), 0);
		queue_a_slow_callback(server->rt);
	}
	assert_ok(fabrt_reply(server->rt, server->held[0], 0, NULL, 0));
	assert_ok(fabrt_disconnect(server->rt, server->client));
	assert_ends(call, 0);
}
