/* Full queues: -EAGAIN, the writable event, and what is never refused. */
#include "harness.h"

static int send_silently(const void *data, size_t len)
{
	return fabrt_send(pair.rt, pair.peer, METHOD_NOTE, data, len, NULL);
}

Scenario(backpressure, past_queue_ops_all_but_a_flush_is_refused_until_writable)
{
	static const fabrt_atomic_t load = {.kind = FABRT_ATOMIC_LOAD, .width = 8};
	fabrt_segment_t segments[100];
	char *byte = buffer_new(1);
	struct outcome *flushed;

	pair_open_with("queue_ops=4", NULL);
	for (size_t i = 0; i < LENGTH(segments); i++)
		segments[i] =
			(fabrt_segment_t){.addr = byte, .len = 1, .key = pair.key, .offset = i};
	target_stop(pair.target);
	assert_ok(fabrt_writev(pair.rt, pair.peer, segments, LENGTH(segments), NULL));
	for (int i = 0; i < 3; i++)
		assert_ok(send_silently(NULL, 0));

	assert_status(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, never()), -EAGAIN);
	assert_status(fabrt_call(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, never()), -EAGAIN);
	assert_status(fabrt_write(pair.rt, pair.peer, byte, 1, pair.key, 0, never()), -EAGAIN);
	assert_status(fabrt_read(pair.rt, pair.peer, byte, 1, pair.key, 0, never()), -EAGAIN);
	assert_status(fabrt_writev(pair.rt, pair.peer, segments, 1, never()), -EAGAIN);
	assert_status(fabrt_readv(pair.rt, pair.peer, segments, 1, never()), -EAGAIN);
	assert_status(fabrt_atomic(pair.rt, pair.peer, &load, pair.key, 0, never()), -EAGAIN);
	flushed = start_flush();
	turn_for_ms(20);
	assert_equal(journal_count(pair.events, FABRT_EVENT_WRITABLE), 0);

	target_resume(pair.target);
	assert_equal(await_item(pair.events, FABRT_EVENT_WRITABLE, 0)->peer.id, pair.peer.id);
	assert_ends(start_send(METHOD_NOTE, NULL, 0), 0);
	assert_ends(flushed, 0);
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 4);
	assert_equal(journal_count(pair.events, FABRT_EVENT_WRITABLE), 1);
}

Scenario(backpressure, queue_bytes_counts_copies_and_an_empty_queue_takes_any)
{
	uint8_t *data = pattern_new(LARGE, 1);

	progress_only_in_steps();
	pair_open_with("queue_bytes=65536", NULL);
	assert_ok(send_silently(data, LARGE));
	assert_status(send_silently(data, 1), -EAGAIN);
	await_item(pair.events, FABRT_EVENT_WRITABLE, 0);
	assert_ok(flush_now());

	assert_ok(send_silently(data, 40 * KIB));
	assert_ok(send_silently(data, 10 * KIB));
	assert_ok(fabrt_write(pair.rt, pair.peer, data, LARGE, pair.key, 0, NULL));
	assert_status(send_silently(data, 40 * KIB), -EAGAIN);
	await_item(pair.events, FABRT_EVENT_WRITABLE, 1);
	assert_ok(send_silently(data, 40 * KIB));
	assert_ok(flush_now());
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 4);
}

struct stream {
	uint64_t sent;
	uint64_t count;
	uint64_t message[12 * KIB];
};

static void stream_fill(struct stream *stream)
{
	for (; stream->sent < stream->count; stream->sent++) {
		size_t len = stream->sent % 50 ? 8 + stream->sent % 4000 : sizeof(stream->message);
		int rc;

		stream->message[0] = stream->sent;
		rc = send_silently(stream->message, len);
		if (rc == -EAGAIN)
			return;
		assert_ok(rc);
	}
}

static void fill_when_writable(void *arg, fabrt_event_t event, const fabrt_result_t *result)
{
	struct stream *stream = arg;
	uint64_t before = stream->sent;

	(void)result;
	if (event != FABRT_EVENT_WRITABLE)
		return;
	stream_fill(stream);
	cr_assert_gt(stream->sent, before, "what was refused still does not fit");
}

Scenario(backpressure, the_writable_event_alone_keeps_a_stream_going)
{
	struct stream *stream = buffer_new(sizeof(*stream));

	pair_open_with("queue_ops=32 queue_bytes=65536", NULL);
	assert_ok(fabrt_on_event(pair.rt, fill_when_writable, stream));
	stream->count = 3000;
	stream_fill(stream);
	turn_until(stream->sent == stream->count);
	assert_ok(flush_now());

	assert_equal(journal_count_besides_rails(pair.target_journal), 1 + stream->count);
	for (uint64_t number = 0; number < stream->count; number++)
		assert_equal(await_item(pair.target_journal, ITEM_MESSAGE, number)->value, number);
}

Scenario(backpressure, replies_pass_full_queues_on_both_sides)
{
	uint8_t *data = pattern_new(LARGE, 1);
	struct outcome *called;

	/* The call fills this side's queue, and the target's call back fills the target's. */
	pair_open_with("queue_ops=1 queue_bytes=4096", "queue_ops=1 queue_bytes=4096");
	called = start_call(METHOD_CALL_BACK, data, LARGE);
	assert_status(send_silently(NULL, 0), -EAGAIN);
	assert_ends(called, 0);
	assert_equal(called->result.len, LARGE);
	assert_bytes(called->result.data, data, LARGE);
}

Scenario(backpressure, requests_wait_while_answers_are_unsent_and_then_go_on)
{
	const size_t len = 256 * KIB;
	uint8_t *data = pattern_new(len + 100, 1);
	struct outcome *echoed[100];

	pair_open_with(NULL, "queue_bytes=65536");
	for (size_t i = 0; i < LENGTH(echoed); i++)
		echoed[i] = start_call(METHOD_ECHO, data + i, len);
	for (size_t i = 0; i < LENGTH(echoed); i++) {
		assert_ends(echoed[i], 0);
		assert_bytes(echoed[i]->result.data, data + i, len);
	}
}

Scenario(backpressure, a_call_past_max_requests_is_busy)
{
	struct outcome *held[3];

	pair_open_with(NULL, "max_requests=3");
	for (size_t i = 0; i < LENGTH(held); i++)
		held[i] = start_call(METHOD_HOLD, NULL, 0);
	assert_ends(start_call(METHOD_NOTE, NULL, 0), -EBUSY);
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), LENGTH(held));
	assert_echoes(pair.rt, connect_now(pair.rt, pair.target->address));

	assert_ends(start_send(METHOD_RELEASE, NULL, 0), 0);
	for (size_t i = 0; i < LENGTH(held); i++)
		assert_ends(held[i], 0);
	assert_echoes(pair.rt, pair.peer);
}

Scenario(backpressure, a_call_that_is_held_keeps_no_large_message_out)
{
	uint8_t *message = buffer_new(2 * MIB);
	struct outcome *held;

	pair_open_with("queue_bytes=1MiB", NULL);
	held = start_call(METHOD_HOLD, message, MIB);
	assert_status(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, message, 2 * MIB, never()),
		      -EAGAIN);
	await_item(pair.events, FABRT_EVENT_WRITABLE, 0);
	assert_ends(start_send(METHOD_NOTE, message, 2 * MIB), 0);
	command(METHOD_RELEASE, NULL, 0);
	assert_ends(held, 0);
}
