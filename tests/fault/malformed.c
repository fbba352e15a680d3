/* An authenticated peer that breaks the protocol. */
#include "fault.h"
#include "impostor.h"
#include "wire/bytes.h"

/* Offsets in a frame of one record. */
enum {
	LANE_AT = 0,
	NUMBER_AT = 4,
	CONSUMED_AT = 8,
	TYPE_AT = FRAME_HEADER_SIZE,
	LEN_AT = FRAME_HEADER_SIZE + 4,
	TOTAL_AT = FRAME_HEADER_SIZE + 20,
};

static const struct record note = {
	.type = RECORD_SEND,
	.data = "12345678",
	.len = 8,
	.message = {.code = METHOD_NOTE, .total = 8},
};

static bool frames_keep_order(void)
{
	return rail_count() == 1 && !rails_are_connectionless();
}

/* On verbs a frame can overtake the event that its link is up. A peer that is dropped before it is
 * up causes no event. */
static struct impostor *await_up(struct impostor *impostor)
{
	size_t i = 0;

	while (await_item(pair.target_journal, FABRT_EVENT_PEER_UP, i)->peer.id !=
	       impostor->token.peer)
		i++;
	return impostor;
}

static struct impostor *new_impostor(void)
{
	return await_up(impostor_linked(pair.target->shared->port, ""));
}

static struct impostor *new_v2_impostor(void)
{
	return await_up(impostor_linked_v2(pair.target->shared->port));
}

static int await_dropped_alone(const struct impostor *impostor, size_t dropped_before)
{
	const struct journal_item *down =
		await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, dropped_before);

	assert_equal(down->peer.id, impostor->token.peer);
	turn_until(is_hung_up(impostor->control));
	assert_echoes(pair.rt, pair.peer);
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 0);
	return down->status;
}

/* A control: without this test, the others could pass because the impostor gets everything
 * wrong. */
Scenario(malformed, the_frame_that_the_others_spoil_is_good)
{
	pair_open();
	impostor_send_record(new_impostor(), &note);
	assert_equal(await_item(pair.target_journal, ITEM_MESSAGE, 0)->digest,
		     digest_of(note.data, note.len));
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN), 0);
}

Scenario(malformed, a_bad_field_drops_that_peer_alone)
{
	const struct {
		const char *what;
		size_t at;
		uint32_t value;
	} spoilt[] = {
		{"an unknown lane", LANE_AT, 9},
		{"a request in the lane of answers", LANE_AT, LANE_ANSWER},
		{"records in a header-only frame", LANE_AT, 2},
		{"the lane of transfers, which version 1 lacks", LANE_AT, 3},
		{"a frame out of turn", NUMBER_AT, frames_keep_order() ? 1 : V1_CREDIT},
		{"an ack for frames that were never sent", CONSUMED_AT, 1},
		{"an unknown record", TYPE_AT, 200},
		{"a record longer than its frame", LEN_AT, 16},
		{"a record of nearly 4 GiB", LEN_AT, UINT32_MAX},
		{"more data than the message has", TOTAL_AT, 4},
		{"a message past the limit", TOTAL_AT, FABRT_MESSAGE_MAX + 1},
	};

	pair_open();
	for (size_t i = 0; i < LENGTH(spoilt); i++) {
		struct impostor *impostor = new_impostor();
		uint8_t frame[MAX_HANDSHAKE_SIZE];
		size_t len = encode_frame(impostor, frame, &note);

		in_case("%s", spoilt[i].what);
		put_u32(frame + spoilt[i].at, spoilt[i].value);
		impostor_send(impostor, frame, len);
		assert_status(await_dropped_alone(impostor, i), -EPROTO);
	}
}

Scenario(malformed, a_frame_of_a_bad_length_drops_that_peer_alone)
{
	static const size_t lengths[] = {
		0, 1, FRAME_HEADER_SIZE, FRAME_HEADER_SIZE + 8, 53, FRAME_SMALL + 8};
	uint8_t *frame = buffer_new(FRAME_SMALL + 8);

	/* A frame that is too long breaks its link. With several rails, the runtime then waits for
	 * a new link. */
	pair_open_with(NULL, rail_count() > 1 ? SHORT_TIMEOUT : NULL);
	for (size_t i = 0; i < LENGTH(lengths); i++) {
		struct impostor *impostor = new_impostor();

		in_case("%zu bytes", lengths[i]);
		encode_frame(impostor, frame, &note);
		impostor_send(impostor, frame, lengths[i]);
		cr_assert_lt(await_dropped_alone(impostor, i), 0);
	}
	assert_carries_data(pair.peer, pair.key);
}

Scenario(malformed, a_record_about_nothing_drops_that_peer_alone)
{
	static const enum record_type strays[] = {
		RECORD_MESSAGE_PART, RECORD_DONE,     RECORD_CALL_PENDING, RECORD_REPLY_PART,
		RECORD_PIECE_DONE,   RECORD_NOTIFIED, RECORD_RKEY_REPLY,   RECORD_RKEY_REVOKE,
		RECORD_RKEY_RELEASE, RECORD_HANDLED,  RECORD_TRAFFIC,	   RECORD_DRAINING,
		RECORD_DRAINED,
	};

	pair_open();
	for (size_t i = 0; i < LENGTH(strays); i++) {
		struct impostor *impostor = new_impostor();

		in_case("a record of type %d", strays[i]);
		impostor_send_record(impostor, &(struct record){.type = strays[i], .id = 1});
		assert_status(await_dropped_alone(impostor, i), -EPROTO);
	}
}

Scenario(malformed, a_report_about_no_rail_or_a_drain_out_of_turn_drops_that_peer_alone)
{
	const struct record wrong[] = {
		{.type = RECORD_TRAFFIC, .id = rail_count()},
		{.type = RECORD_DRAINED},
		{.type = RECORD_DRAINING}, /* is wrong only the second time */
	};

	pair_open();
	for (size_t i = 0; i < LENGTH(wrong); i++) {
		struct impostor *impostor = new_v2_impostor();

		in_case("a record of type %d", wrong[i].type);
		if (wrong[i].type == RECORD_DRAINING)
			impostor_send_record(impostor, &wrong[i]);
		impostor_send_record(impostor, &wrong[i]);
		assert_status(await_dropped_alone(impostor, i), -EPROTO);
	}
}

Scenario(malformed, noise_on_the_control_connection_drops_that_peer_alone)
{
	struct impostor *impostor;

	pair_open();
	impostor = new_impostor();
	await_item(pair.target_journal, FABRT_EVENT_PEER_UP, 1);
	tcp_send(impostor->control, "noise", 5);
	assert_status(await_dropped_alone(impostor, 0), -EPROTO);
}

/* Links an impostor to the pair's own runtime. */
static struct impostor *impostor_of_own_runtime(fabrt_peer_t *peer)
{
	size_t ups = journal_count(pair.events, FABRT_EVENT_PEER_UP);
	struct impostor *impostor = impostor_linked(fabrt_listen(pair.rt, "127.0.0.1:0"), "");

	*peer = await_item(pair.events, FABRT_EVENT_PEER_UP, ups)->peer;
	return impostor;
}

Scenario(malformed, an_answer_with_more_than_was_read_lands_no_byte)
{
	uint8_t *buffer = buffer_new(2 * SMALL);
	struct record answer = {.type = RECORD_PIECE_DONE, .len = 2 * SMALL};
	struct outcome *read = outcome_new();
	struct impostor *impostor;
	fabrt_peer_t peer;

	pair_open();
	impostor = impostor_of_own_runtime(&peer);
	assert_ok(fabrt_read(pair.rt, peer, buffer, SMALL, pair.key, 0, &read->op));
	turn_until(impostor_poll(impostor)->request.type == RECORD_READ);
	answer.id = impostor->request.id;
	answer.data = pattern_new(answer.len, 1);
	impostor_send_record(impostor, &answer);
	assert_ends(read, -EPROTO);
	assert_filled(buffer, 2 * SMALL, 0);
	assert_echoes(pair.rt, pair.peer);
}

/* A ticket is also the operation's id on the wire. */
Scenario(malformed, a_peer_cannot_answer_an_operation_on_another)
{
	struct impostor *impostor;
	struct outcome *sent;
	fabrt_peer_t peer;

	pair_open_with(LONG_TIMEOUT, NULL);
	impostor = impostor_of_own_runtime(&peer);
	target_stop(pair.target);
	sent = start_send(METHOD_NOTE, NULL, 0);
	turn(0);
	impostor_send_record(
		impostor,
		&(struct record){.type = RECORD_DONE, .status = -ENOSYS, .id = sent->ticket.id});
	assert_equal(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->peer.id, peer.id);
	assert_equal(sent->calls, 0);
	target_resume(pair.target);
	assert_ends(sent, 0);
}

Scenario(malformed, an_answer_to_more_sends_than_there_are_ends_no_other_operation)
{
	struct outcome *sent = outcome_new(), *called = outcome_new();
	struct record answer = {.type = RECORD_HANDLED, .value = 2};
	struct impostor *impostor;
	fabrt_peer_t peer;

	progress_only_in_steps();
	pair_open();
	impostor = impostor_of_own_runtime(&peer);
	assert_ok(fabrt_send(pair.rt, peer, METHOD_NOTE, NULL, 0, &sent->op));
	assert_ok(fabrt_call(pair.rt, peer, METHOD_NOTE, NULL, 0, &called->op));
	turn_until(impostor_poll(impostor)->request.type == RECORD_SEND);
	answer.id = impostor->request.id;
	impostor_send_record(impostor, &answer);
	assert_ends(sent, 0);
	assert_ends(called, -EPROTO);
	assert_echoes(pair.rt, pair.peer);
}

/* Header-only frames need no credit, so a stream of them could starve the loop. */
Scenario(malformed, more_header_only_frames_than_can_be_due_drop_that_peer_alone)
{
	const int max_in_a_row = frames_keep_order() ? 14 : 1 << 16;
	/* A probe resets the count. With multipath, the runtime probes a link on its own
	 * initiative. */
	const int count = (rail_count() > 1 ? 2 : 1) * max_in_a_row + 1;
	uint8_t header_only[FRAME_HEADER_SIZE];
	struct impostor *impostor;

	pair_open();
	impostor = new_impostor();
	frame_header_encode(header_only, &(struct frame_header){.lane = LANE_NONE});
	for (int i = 0; i < count && !is_hung_up(impostor->control); i++)
		impostor_send(impostor, header_only, sizeof(header_only));
	assert_status(await_dropped_alone(impostor, 0), -EPROTO);
}

/* ---- Wire version 2 ---- */

static void send_credit_update(struct impostor *impostor, uint32_t wanted, uint32_t granted)
{
	struct credit_update update = {.serial = 1,
				       .wanted = {wanted, INITIAL_CREDIT, INITIAL_CREDIT},
				       .granted = {INITIAL_CREDIT, granted, INITIAL_CREDIT}};
	uint8_t frame[FRAME_HEADER_SIZE + CREDIT_UPDATE_SIZE];

	frame_header_encode(frame, &(struct frame_header){.lane = LANE_NONE});
	credit_update_encode(frame + FRAME_HEADER_SIZE, &update);
	impostor_send(impostor, frame, sizeof(frame));
}

Scenario(malformed, a_bad_credit_update_or_lane_drops_that_peer_alone)
{
	struct impostor *impostor;
	uint8_t frame[MAX_HANDSHAKE_SIZE];
	size_t len;

	pair_open();
	impostor = new_v2_impostor();
	send_credit_update(impostor, MAX_CREDIT + 1, INITIAL_CREDIT);
	assert_status(await_dropped_alone(impostor, 0), -EPROTO);
	impostor = new_v2_impostor();
	send_credit_update(impostor, INITIAL_CREDIT, INITIAL_CREDIT - 1);
	assert_status(await_dropped_alone(impostor, 1), -EPROTO);

	in_case("an update from a peer of version 1");
	impostor = new_impostor();
	send_credit_update(impostor, INITIAL_CREDIT, INITIAL_CREDIT);
	assert_status(await_dropped_alone(impostor, 2), -EPROTO);

	in_case("a message in the lane of transfers");
	impostor = new_v2_impostor();
	len = encode_frame(impostor, frame, &note);
	frame_header_encode(frame, &(struct frame_header){.lane = LANE_TRANSFER});
	impostor_send(impostor, frame, len);
	assert_status(await_dropped_alone(impostor, 3), -EPROTO);

	in_case("the same frames with valid fields");
	impostor = new_v2_impostor();
	send_credit_update(impostor, MAX_CREDIT, MAX_CREDIT);
	impostor_send_record(impostor, &note);
	await_item(pair.target_journal, ITEM_MESSAGE, 0);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN), 4);
}

Scenario(malformed, a_frame_beyond_the_credit_drops_that_peer_alone)
{
	struct impostor *impostor;
	uint8_t frame[MAX_HANDSHAKE_SIZE];
	size_t len;

	pair_open();
	impostor = new_v2_impostor();
	impostor->frames_sent[LANE_REQUEST] = INITIAL_CREDIT;
	len = encode_frame(impostor, frame, &note);
	impostor_send(impostor, frame, len);
	assert_status(await_dropped_alone(impostor, 0), -EPROTO);
}

Scenario(malformed, early_frames_that_overlap_drop_that_peer_alone)
{
	struct impostor *impostor;

	pair_open();
	impostor = new_v2_impostor();
	for (uint32_t number = 10; number <= 11; number++) {
		impostor->frames_sent[LANE_REQUEST] = number;
		impostor_send_record(impostor, &note);
		if (frames_keep_order())
			break; /* any early frame is malformed there */
	}
	assert_status(await_dropped_alone(impostor, 0), -EPROTO);
}
