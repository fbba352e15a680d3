/* Flush, fence and notify, and operations without a callback. */
#include "harness.h"

/* Long enough that a small operation would overtake this transfer if nothing ordered them. */
#define BULK (8 * MIB)
#define MIXED (BULK + 100 * SMALL)

static const fabrt_op_t fence = {.flags = FABRT_FENCE};
static const fabrt_atomic_t add_one = {.kind = FABRT_ATOMIC_ADD, .width = 8, .operand = 1};

static void write_silently(const void *from, size_t len, const fabrt_key_t *key, uint64_t offset)
{
	assert_ok(fabrt_write(pair.rt, pair.peer, from, len, key, offset, NULL));
}

/* Fills the target's first MIXED bytes with native and emulated writes, and returns the expected
 * bytes. */
static uint8_t *start_mixed_writes(uint64_t seed)
{
	uint8_t *data = pattern_new(MIXED, seed);

	write_silently(data, BULK, pair.key, 0);
	for (size_t offset = BULK; offset < MIXED; offset += SMALL)
		write_silently(data + offset, SMALL, pair.key, offset);
	return data;
}

static const struct journal_item *await_error(size_t index, int status)
{
	const struct journal_item *error = await_item(pair.events, FABRT_EVENT_ERROR, index);

	assert_status(error->status, status);
	assert_equal(error->peer.id, pair.peer.id);
	cr_assert(error->has_detail);
	return error;
}

Scenario(flush, waits_for_all_that_came_before_which_is_silent_on_success)
{
	uint8_t *source, *written;
	uint8_t *back = buffer_new(BULK + SMALL);

	pair_open();
	assert_ok(flush_now());
	source = pair.target_memory + 32 * MIB;
	pattern_fill(source, BULK + SMALL, 2);

	written = start_mixed_writes(1);
	assert_ok(fabrt_read(pair.rt, pair.peer, back, BULK, pair.key, 32 * MIB, NULL));
	assert_ok(fabrt_read(pair.rt, pair.peer, back + BULK, SMALL, pair.key, 32 * MIB + BULK,
			     NULL));
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, written, LARGE, NULL));
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, NULL));
	assert_ok(fabrt_atomic(pair.rt, pair.peer, &add_one, pair.key, 16 * MIB, NULL));
	assert_ok(flush_now());

	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 2);
	assert_equal(*(_Atomic uint64_t *)(pair.target_memory + 16 * MIB), 1);
	assert_bytes(pair.target_memory, written, MIXED);
	assert_bytes(back, source, BULK + SMALL);
	assert_equal(journal_count_besides_rails(pair.events), 1); /* PEER_UP */
}

Scenario(flush, waits_for_a_call_to_arrive_but_not_for_its_reply)
{
	struct outcome *held, *fenced = outcome_with(FABRT_FENCE);

	pair_open();
	held = start_call(METHOD_HOLD, buffer_new(LARGE), LARGE);
	assert_ok(flush_now());
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 1);
	assert_equal(held->calls, 0);

	/* A fence does not wait for the reply either; otherwise the reply would never come. */
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_RELEASE, NULL, 0, &fenced->op));
	assert_ends(fenced, 0);
	assert_ends(held, 0);
}

static void record_and_disconnect(void *outcome, const fabrt_result_t *result)
{
	outcome_record(outcome, result);
	assert_ok(fabrt_disconnect(result->rt, result->peer));
}

static void reply_and_flush(void *op, const fabrt_message_t *message)
{
	assert_ok(fabrt_reply(message->rt, message->request, 0, pattern_new(BULK, 1), BULK));
	assert_ok(fabrt_flush(message->rt, message->peer, op));
}

Scenario(flush, delivers_a_reply_before_a_disconnect)
{
	fabrt_t *server = runtime_open(NULL);
	struct outcome *flushed = outcome_new();
	struct outcome *called;

	flushed->op.done = record_and_disconnect;
	assert_ok(fabrt_serve(server, METHOD_ECHO, reply_and_flush, &flushed->op));
	pair.rt = runtime_open(NULL);
	pair.peer =
		connect_now(pair.rt, text_new("127.0.0.1:%d", fabrt_listen(server, "127.0.0.1:0")));
	called = start_call(METHOD_ECHO, NULL, 0);
	assert_ends(flushed, 0);
	assert_ends(called, 0);
	assert_bytes(called->result.data, pattern_new(BULK, 1), BULK);
}

static void assert_failure_is_heard(size_t index, const fabrt_op_t *op, int rc, int status)
{
	in_case("failure %zu", index);
	assert_ok(rc);
	cr_assert_eq(await_error(index, status)->op_arg, op->arg);
	assert_status(flush_now(), status);
	assert_ok(flush_now());
	assert_equal(journal_count(pair.events, FABRT_EVENT_ERROR), index + 1);
}

Scenario(flush, a_silent_failure_is_an_event_and_fails_the_next_flush)
{
	uint8_t *data = buffer_new(LARGE);
	const fabrt_op_t op = {.arg = data};
	const fabrt_key_t *key;
	size_t failures = 0;
	int rc;

	pair_open();
	key = revoked_key();
	for (size_t len = SMALL; len <= LARGE; len += LARGE - SMALL) {
		rc = fabrt_write(pair.rt, pair.peer, data, len, key, 0, &op);
		assert_failure_is_heard(failures++, &op, rc, -EACCES);
		rc = fabrt_read(pair.rt, pair.peer, data, len, key, 0, &op);
		assert_failure_is_heard(failures++, &op, rc, -EACCES);
		rc = fabrt_send(pair.rt, pair.peer, METHOD_UNSERVED, data, len, &op);
		assert_failure_is_heard(failures++, &op, rc, -ENOSYS);
	}
	rc = fabrt_atomic(pair.rt, pair.peer, &add_one, key, 0, &op);
	assert_failure_is_heard(failures++, &op, rc, -EACCES);
	rc = fabrt_call(pair.rt, pair.peer, METHOD_UNSERVED, NULL, 0, &op);
	assert_failure_is_heard(failures++, &op, rc, -ENOSYS);

	in_case("the peer's death");
	target_stop(pair.target);
	write_silently(data, SMALL, pair.key, 0);
	target_kill(pair.target);
	await_error(failures, -ECONNRESET);
}

Scenario(flush, a_sticky_failure_lasts_beyond_its_callback_until_a_flush)
{
	struct outcome *failed = outcome_with(FABRT_STICKY_FAILURE);
	struct outcome *early = outcome_with(FABRT_FENCE), *late = outcome_with(FABRT_FENCE);

	pair_open();
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_UNSERVED, NULL, 0, &failed->op));
	assert_ends(failed, -ENOSYS);
	assert_ok(fabrt_ping(pair.rt, pair.peer, &early->op));
	assert_ends(early, -ECANCELED);
	assert_status(flush_now(), -ENOSYS);
	assert_ok(fabrt_ping(pair.rt, pair.peer, &late->op));
	assert_ends(late, 0);
	assert_equal(journal_count(pair.events, FABRT_EVENT_ERROR), 0);
}

Scenario(flush, ends_with_the_first_failure_once_the_rest_has_ended)
{
	const fabrt_key_t *revoked;
	struct outcome *failed;
	uint8_t *written;

	pair_open();
	revoked = revoked_key();
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_UNSERVED, NULL, 0, NULL));
	assert_ok(fabrt_atomic(pair.rt, pair.peer, &add_one, revoked, 0, NULL));
	written = start_mixed_writes(1);
	assert_status(flush_now(), -ENOSYS);
	assert_bytes(pair.target_memory, written, MIXED);

	in_case("a failure with a callback, that the flush waits for");
	failed = start_send(METHOD_UNSERVED, NULL, 0);
	assert_status(flush_now(), -ENOSYS);
	assert_equal(failed->calls, 1);

	in_case("a failure with a callback, before the flush or after it");
	assert_ends(start_send(METHOD_UNSERVED, NULL, 0), -ENOSYS);
	write_silently(written, BULK, pair.key, 0);
	failed = start_flush();
	start_send(METHOD_UNSERVED, NULL, 0);
	assert_ends(failed, 0);
}

Scenario(fence, a_message_or_an_atomic_sees_every_earlier_write)
{
	struct outcome *loaded = outcome_with(FABRT_FENCE);
	fabrt_atomic_t load = {.kind = FABRT_ATOMIC_LOAD, .width = 8};
	uint8_t *first, *second, *third;

	pair_open();
	pair.target->shared->watched_len = MIXED;
	first = start_mixed_writes(1);
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, &fence));
	/* This message has no fence, but messages keep their order. */
	assert_ends(start_send(METHOD_NOTE, "after", 5), 0);
	second = start_mixed_writes(2);
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, &fence));
	assert_ok(flush_now());
	assert_equal(await_item(pair.target_journal, ITEM_MESSAGE, 0)->len, 0);
	assert_equal(await_item(pair.target_journal, ITEM_MESSAGE, 0)->watched,
		     digest_of(first, MIXED));
	assert_equal(await_item(pair.target_journal, ITEM_MESSAGE, 2)->watched,
		     digest_of(second, MIXED));

	third = start_mixed_writes(3);
	assert_ok(fabrt_atomic(pair.rt, pair.peer, &load, pair.key, BULK - 8, &loaded->op));
	assert_ends(loaded, 0);
	assert_bytes(&loaded->result.value, third + BULK - 8, 8);
}

/* The two transfers end at the same offset, which the first transfer reaches last. */
static void assert_fenced_transfers_follow(size_t first_len, size_t second_len)
{
	uint8_t *first = pattern_new(first_len, 1), *second = pattern_new(second_len, 2);
	uint8_t *seen_first = buffer_new(first_len), *seen_second = buffer_new(second_len);
	size_t first_at = BULK - first_len, second_at = BULK - second_len;

	in_case("%zu bytes, then %zu", first_len, second_len);
	write_silently(first, first_len, pair.key, first_at);
	assert_ok(
		fabrt_read(pair.rt, pair.peer, seen_first, first_len, pair.key, first_at, &fence));
	assert_ok(fabrt_write(pair.rt, pair.peer, second, second_len, pair.key, second_at, &fence));
	assert_ok(fabrt_read(pair.rt, pair.peer, seen_second, second_len, pair.key, second_at,
			     &fence));
	assert_ok(flush_now());
	assert_bytes(seen_first, first, first_len);
	assert_bytes(seen_second, second, second_len);

	write_silently(first, first_len, pair.key, first_at);
	assert_ok(fabrt_write(pair.rt, pair.peer, second, second_len, pair.key, second_at, &fence));
	assert_ok(flush_now());
	assert_bytes(pair.target_memory + second_at, second, second_len);
}

Scenario(fence, orders_writes_and_reads_of_any_size)
{
	struct outcome *wrote = outcome_with(FABRT_FENCE);

	pair_open();
	assert_fenced_transfers_follow(BULK, SMALL);
	assert_fenced_transfers_follow(SMALL, BULK);
	assert_fenced_transfers_follow(BULK, MIB);
	assert_fenced_transfers_follow(SMALL, SMALL);

	in_case("a write behind a long message");
	pair.target->shared->watched_len = SMALL;
	start_send(METHOD_NOTE, buffer_new(BULK), BULK);
	memset(pair.target_memory, 0, SMALL);
	assert_ok(
		fabrt_write(pair.rt, pair.peer, pattern_new(MIB, 3), MIB, pair.key, 0, &wrote->op));
	assert_ends(wrote, 0);
	assert_equal(await_item(pair.target_journal, ITEM_MESSAGE, 0)->watched,
		     digest_of(buffer_new(SMALL), SMALL));
}

static void assert_fences_are_cancelled(void)
{
	struct outcome *fenced[4];
	uint8_t *data = pattern_new(LARGE, 1);

	for (size_t i = 0; i < LENGTH(fenced); i++)
		fenced[i] = outcome_with(FABRT_FENCE);
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, &fenced[0]->op));
	assert_ok(fabrt_atomic(pair.rt, pair.peer, &add_one, pair.key, 0, &fenced[1]->op));
	assert_ok(fabrt_write(pair.rt, pair.peer, data, SMALL, pair.key, 0, &fenced[2]->op));
	assert_ok(fabrt_write(pair.rt, pair.peer, data, LARGE, pair.key, 0, &fenced[3]->op));
	for (size_t i = 0; i < LENGTH(fenced); i++) {
		assert_ends(fenced[i], -ECANCELED);
		assert_equal(fenced[i]->result.in_doubt, 0);
	}
	assert_echoes(pair.rt, pair.peer);
	assert_filled(pair.target_memory, LARGE, 0);
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 0);
}

Scenario(fence, is_cancelled_by_a_failure_before_it)
{
	struct outcome *fenced = outcome_with(FABRT_FENCE);
	uint8_t *data = pattern_new(LARGE, 1);
	const fabrt_key_t *revoked;

	pair_open();
	revoked = revoked_key();
	in_case("a small write fails meanwhile");
	start_write(data, SMALL, revoked, 0);
	assert_fences_are_cancelled();
	in_case("a large read fails meanwhile");
	start_read(data, LARGE, revoked, 0);
	assert_fences_are_cancelled();
	in_case("a send fails meanwhile");
	start_send(METHOD_UNSERVED, NULL, 0);
	assert_fences_are_cancelled();

	in_case("a failure awaits a flush");
	write_silently(data, SMALL, revoked, 0);
	await_error(0, -EACCES);
	assert_fences_are_cancelled();
	assert_status(flush_now(), -EACCES);
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, &fenced->op));
	assert_ends(fenced, 0);
}

static void record_and_send(void *outcome, const fabrt_result_t *result)
{
	outcome_record(outcome, result);
	assert_ok(fabrt_send(result->rt, result->peer, METHOD_NOTE, NULL, 0, NULL));
}

/* Returns the target's event. Checks that the event came before a message sent from the
 * callback. */
static const struct journal_item *write_and_notify(const fabrt_segment_t *segments, size_t count,
						   int status)
{
	size_t earlier = journal_count(pair.target_journal, FABRT_EVENT_NOTIFY);
	struct outcome *wrote = outcome_with(FABRT_NOTIFY);
	const struct journal_item *notified, *followed;

	wrote->op.done = record_and_send;
	wrote->op.notify = UINT64_MAX - earlier;
	assert_ok(fabrt_writev(pair.rt, pair.peer, segments, count, &wrote->op));
	assert_ends(wrote, status);

	followed = await_item(pair.target_journal, ITEM_MESSAGE, earlier);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_NOTIFY), earlier + 1);
	notified = await_item(pair.target_journal, FABRT_EVENT_NOTIFY, earlier);
	assert_at_most(notified->moment, followed->moment);
	assert_equal(notified->value, wrote->op.notify);
	assert_equal(notified->peer.id, followed->peer.id);
	assert_equal(notified->status < 0, status < 0);
	return notified;
}

Scenario(notify, comes_once_after_the_last_byte_and_before_what_follows)
{
	static const size_t lens[][3] = {
		{0, 0, 0},    {SMALL, 0, 0},	    {60 * KIB, 60 * KIB, 60 * KIB},
		{BULK, 0, 0}, {SMALL, BULK, SMALL}, {LARGE, SMALL, LARGE},
	};

	pair_open();
	write_and_notify(NULL, 0, 0);
	for (size_t i = 0; i < LENGTH(lens); i++) {
		uint8_t *data = pattern_new(MIXED, i);
		fabrt_segment_t segments[3];
		size_t total = 0;

		in_case("%zu, %zu and %zu bytes", lens[i][0], lens[i][1], lens[i][2]);
		for (size_t j = 0; j < 3; j++) {
			/* Each segment has its own key, so that the segments cannot be merged. */
			segments[j] = (fabrt_segment_t){
				.addr = data + total,
				.len = lens[i][j],
				.key = &target_register(total, BULK, ALL_RIGHTS)->key,
			};
			total += lens[i][j];
		}
		pair.target->shared->watched_len = total;
		assert_equal(write_and_notify(segments, 3, 0)->watched, digest_of(data, total));
	}
}

Scenario(notify, each_of_many_writes_in_flight_has_its_own)
{
	const size_t count = 500;
	uint8_t *data = pattern_new(100 * KIB, 1);
	bool *seen = buffer_new(count);

	pair_open();
	for (size_t i = 0; i < count; i++) {
		fabrt_op_t op = {.flags = FABRT_NOTIFY, .notify = i};
		size_t len = i % 10 ? SMALL : 100 * KIB;

		assert_ok(fabrt_write(pair.rt, pair.peer, data, len, pair.key, i * 100 * KIB, &op));
		write_silently(data, SMALL, pair.key, 60 * MIB);
	}
	assert_ok(flush_now());
	assert_echoes(pair.rt, pair.peer);

	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_NOTIFY), count);
	for (size_t i = 0; i < count; i++) {
		const struct journal_item *notified =
			await_item(pair.target_journal, FABRT_EVENT_NOTIFY, i);

		assert_ok(notified->status);
		assert_at_most(notified->value, count - 1);
		cr_assert_not(seen[notified->value]);
		seen[notified->value] = true;
	}
}

Scenario(notify, carries_a_status_if_the_write_fails_even_before_it_starts)
{
	struct outcome *fenced = outcome_with(FABRT_NOTIFY | FABRT_FENCE);
	uint8_t *data = pattern_new(LARGE, 1);
	fabrt_segment_t segments[2];
	const struct journal_item *notified;

	pair_open();
	pair.target->shared->watched_len = LARGE;
	segments[0] = (fabrt_segment_t){.addr = data, .len = LARGE, .key = pair.key};
	segments[1] = (fabrt_segment_t){.addr = data, .len = SMALL, .key = revoked_key()};
	write_and_notify(&segments[1], 1, -EACCES);
	/* Whatever of the good segment lands does so before the event. */
	notified = write_and_notify(segments, 2, -EACCES);
	assert_equal(notified->watched, digest_of(pair.target_memory, LARGE));
	segments[1].len = LARGE;
	write_and_notify(&segments[1], 1, -EACCES);

	start_send(METHOD_UNSERVED, NULL, 0);
	fenced->op.notify = 7;
	assert_ok(fabrt_write(pair.rt, pair.peer, data, SMALL, pair.key, 0, &fenced->op));
	assert_ends(fenced, -ECANCELED);
	notified = await_item(pair.target_journal, FABRT_EVENT_NOTIFY, 3);
	assert_equal(notified->value, 7);
	cr_assert_lt(notified->status, 0);
}

static fabrt_request_t awaiting_write;

static void reply_with_status(void *arg, const fabrt_result_t *result)
{
	(void)arg;
	assert_ok(fabrt_reply(result->rt, awaiting_write, (uint32_t)-result->status, NULL, 0));
}

static void write_past_the_end(void *from, const fabrt_message_t *message)
{
	awaiting_write = message->request;
	assert_ok(fabrt_write(message->rt, message->peer, from, LARGE, message->data, 1,
			      &(fabrt_op_t){.done = reply_with_status, .flags = FABRT_NOTIFY}));
}

Scenario(ordering, a_reply_does_not_overtake_the_notification_of_a_failed_write)
{
	fabrt_t *server = runtime_open(NULL);
	fabrt_key_t key;
	struct outcome *called;

	pair.rt = runtime_open(NULL);
	pair.peer =
		connect_now(pair.rt, text_new("127.0.0.1:%d", fabrt_listen(server, "127.0.0.1:0")));
	key = register_local(buffer_new(LARGE), LARGE, ALL_RIGHTS).key;
	assert_ok(fabrt_serve(server, METHOD_WRITE_BACK, write_past_the_end, buffer_new(LARGE)));
	called = start_call(METHOD_WRITE_BACK, &key, sizeof(key));
	assert_ends(called, 0);
	assert_equal(called->result.value, ERANGE);
	assert_at_most(await_item(events_of(pair.rt), FABRT_EVENT_NOTIFY, 0)->moment,
		       called->moment);
}
