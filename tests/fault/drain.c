/* fabrt_drain with peers that are old, late or dead. */
#include <sys/socket.h>

#include "fault.h"
#include "impostor.h"

static void hold(void *journal, const fabrt_message_t *message)
{
	struct journal_item item = item_of_message(message);

	journal_add(journal, &item);
}

static int open_server(void)
{
	pair.rt = runtime_open(LONG_TIMEOUT);
	pair.events = events_of(pair.rt);
	assert_ok(fabrt_serve(pair.rt, METHOD_HOLD, hold, pair.events));
	return fabrt_listen(pair.rt, "127.0.0.1:0");
}

static struct outcome *start_drain(void)
{
	struct outcome *drained = outcome_new();

	assert_ok(fabrt_drain(pair.rt, &drained->op));
	return drained;
}

static void assert_is_nameless(void *arg, const fabrt_connection_t *connection)
{
	(void)arg;
	cr_assert_str_eq(connection->name, "");
	assert_equal(connection->runtime_id, 0);
}

/* Acks this many frames of answers, and echoes. */
static void send_echo(struct impostor *impostor, uint32_t answers)
{
	uint8_t frame[FRAME_HEADER_SIZE];

	frame_header_encode(frame, &(struct frame_header){.lane = LANE_NONE,
							  .flags = FRAME_ECHO,
							  .consumed = {0, answers}});
	impostor_send(impostor, frame, sizeof frame);
}

Scenario(drain, refuses_a_version_1_peer_and_keeps_it_until_it_has_its_answers)
{
	struct record call = {.type = RECORD_CALL, .id = 1, .message = {.code = METHOD_HOLD}};
	struct impostor *impostor = impostor_linked(open_server(), "");

	impostor_send_record(impostor, &call);
	const struct journal_item *held = await_item(pair.events, ITEM_MESSAGE, 0);
	assert_ok(fabrt_peer_describe(pair.rt, held->peer, assert_is_nameless, NULL));
	turn_until(impostor_poll(impostor)->answer.type == RECORD_CALL_PENDING);

	struct outcome *drained = start_drain();
	call.id = 2;
	impostor_send_record(impostor, &call);
	turn_until(impostor_poll(impostor)->answer.id == 2);
	assert_equal(impostor->answer.type, RECORD_DONE);
	assert_status(impostor->answer.status, -ECANCELED);

	assert_ok(fabrt_reply(pair.rt, held->request, 0, NULL, 0));
	turn_until(impostor_poll(impostor)->answer.type == RECORD_REPLY);
	turn_for_ms(QUIET_MS);
	assert_equal(drained->calls, 0);
	for (size_t echoed = 0; drained->calls == 0; echoed++) {
		turn_until(drained->calls > 0 || impostor_poll(impostor)->probes > echoed);
		if (drained->calls == 0)
			send_echo(impostor, 3);
	}
	assert_ends(drained, 0);
	assert_status(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, -ESHUTDOWN);
	assert_equal(journal_count(pair.events, ITEM_MESSAGE), 1);
}

Scenario(drain, ends_when_a_peer_with_an_open_request_dies)
{
	struct record call = {.type = RECORD_CALL, .id = 1, .message = {.code = METHOD_HOLD}};
	struct impostor *impostor = impostor_linked_v2(open_server());

	impostor_send_record(impostor, &call);
	await_item(pair.events, ITEM_MESSAGE, 0);
	turn_until(impostor_poll(impostor)->answer.type == RECORD_CALL_PENDING);
	struct outcome *drained = start_drain();
	turn_until(impostor_poll(impostor)->answer.type == RECORD_DRAINING);
	assert_ok(shutdown(impostor->control, SHUT_RDWR));
	assert_ends(drained, 0);
	assert_status(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, -ECONNRESET);
}

/* The dialler may consider itself up already, and may have sent calls. */
Scenario(drain, tells_a_peer_whose_link_comes_up_after_it_has_begun)
{
	struct impostor *impostor = impostor_welcomed_v2(open_server());
	struct outcome *drained = start_drain();

	turn_for_ms(QUIET_MS);
	impostor_link(impostor, &impostor->token);
	turn_until(impostor_poll(impostor)->answer.type == RECORD_DRAINING);
	assert_equal(drained->calls, 0);
	assert_ok(shutdown(impostor->control, SHUT_RDWR));
	assert_ends(drained, 0);
	assert_status(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, -ESHUTDOWN);
}
