/* Timeouts and cancel: when each operation ends, and whether in_doubt is correct. */
#include <sys/mman.h>

#include "fault.h"

enum kind {
	SEND,
	CALL,
	ATOMIC,
	SMALL_WRITE,
	LARGE_WRITE,
	SMALL_READ,
	LARGE_READ,
	KINDS,
};

/* The offsets that each kind of operation changes. */
#define COUNTER_AT 0
#define WRITES_AT (4 * KIB)
#define READS_AT (8 * MIB)

static int submit(enum kind kind, uint8_t *buffer, const fabrt_op_t *op)
{
	static const fabrt_atomic_t add_one = {.kind = FABRT_ATOMIC_ADD, .width = 8, .operand = 1};
	size_t len = kind == LARGE_WRITE || kind == LARGE_READ ? LARGE : SMALL;

	switch (kind) {
	case SEND:
		return fabrt_send(pair.rt, pair.peer, METHOD_NOTE, buffer, len, op);
	case CALL:
		return fabrt_call(pair.rt, pair.peer, METHOD_NOTE, buffer, len, op);
	case ATOMIC:
		return fabrt_atomic(pair.rt, pair.peer, &add_one, pair.key, COUNTER_AT, op);
	case SMALL_WRITE:
	case LARGE_WRITE:
		return fabrt_write(pair.rt, pair.peer, buffer, len, pair.key, WRITES_AT, op);
	default:
		return fabrt_read(pair.rt, pair.peer, buffer, len, pair.key, READS_AT, op);
	}
}

/* A write would carry the buffer's pattern to the target, and a read would bring zeros. */
static struct outcome *start(enum kind kind, uint8_t *buffer, uint32_t timeout_ms)
{
	struct outcome *outcome = outcome_new();

	outcome->op.timeout_ms = timeout_ms;
	assert_ok(submit(kind, buffer, &outcome->op));
	return outcome;
}

static void cancel(const struct outcome *outcome)
{
	assert_ok(fabrt_cancel(pair.rt, outcome->ticket));
}

static void assert_ends_surely(struct outcome *outcome, int status)
{
	assert_ends(outcome, status);
	assert_equal(outcome->result.in_doubt, 0);
}

static void assert_ends_in_doubt(struct outcome *outcome, int status)
{
	assert_ends(outcome, status);
	assert_equal(outcome->result.in_doubt, 1);
}

static void assert_nothing_has_happened(const uint8_t *buffer)
{
	assert_ok(flush_now());
	assert_echoes(pair.rt, pair.peer);
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 0);
	assert_filled(pair.target_memory, READS_AT, 0);
	cr_assert_null(memchr(buffer, 0, LARGE), "a read has landed");
}

Scenario(cancel, before_it_leaves_any_operation_surely_has_no_effect)
{
	uint8_t *buffer = pattern_new(LARGE, 1);

	progress_only_in_steps();
	pair_open();
	for (enum kind kind = 0; kind < KINDS; kind++) {
		struct outcome *outcome = start(kind, buffer, 0);

		in_case("kind %d", kind);
		cancel(outcome);
		cancel(outcome);
		assert_equal(outcome->calls, 0);
		assert_ends_surely(outcome, -ECANCELED);
		assert_status(fabrt_cancel(pair.rt, outcome->ticket), -ENOENT);
	}
	assert_nothing_has_happened(buffer);
}

Scenario(timeout, behind_a_slow_handshake_any_operation_surely_has_no_effect)
{
	uint8_t *buffer = pattern_new(LARGE, 1);
	struct outcome *connected = outcome_new();

	pair_prepare(LONG_TIMEOUT, NULL);
	target_stop(pair.target);
	assert_ok(fabrt_connect(pair.rt, pair.target->address, &pair.peer, &connected->op));
	for (enum kind kind = 0; kind < KINDS; kind++) {
		uint64_t start_ms = now_ms();

		in_case("kind %d", kind);
		assert_ends_surely(start(kind, buffer, 20), -ETIMEDOUT);
		assert_at_least(now_ms() - start_ms, 20);
	}
	target_resume(pair.target);
	assert_ends(connected, 0);
	assert_nothing_has_happened(buffer);
}

static void assert_each_takes_effect_once_resumed(void)
{
	struct outcome *flushed = start_flush();
	struct outcome *fenced = outcome_with(FABRT_FENCE);
	uint64_t *count = buffer_new(sizeof(*count));

	assert_ok(fabrt_read(pair.rt, pair.peer, count, 8, pair.key, COUNTER_AT, &fenced->op));
	turn_for_ms(QUIET_MS);
	assert_equal(flushed->calls + fenced->calls, 0);

	target_resume(pair.target);
	assert_ends(flushed, 0);
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 2);
	assert_ends(fenced, 0);
	assert_equal(*count, 1);
}

Scenario(cancel, a_message_or_atomic_that_has_left_ends_next_turn_in_doubt)
{
	uint8_t *buffer = pattern_new(SMALL, 1);

	pair_open_with(LONG_TIMEOUT, NULL);
	target_stop(pair.target);
	for (enum kind kind = SEND; kind <= ATOMIC; kind++) {
		struct outcome *outcome = start(kind, buffer, 0);

		in_case("kind %d", kind);
		turn(0);
		cancel(outcome);
		turn(0);
		assert_equal(outcome->calls, 1);
		assert_ends_in_doubt(outcome, -ECANCELED);
	}
	assert_each_takes_effect_once_resumed();
}

Scenario(timeout, a_message_or_atomic_that_has_left_ends_in_doubt)
{
	uint8_t *buffer = pattern_new(SMALL, 1);
	struct outcome *outcomes[ATOMIC + 1];

	pair_open_with(LONG_TIMEOUT, NULL);
	target_stop(pair.target);
	for (enum kind kind = SEND; kind <= ATOMIC; kind++)
		outcomes[kind] = start(kind, buffer, 1000);
	for (enum kind kind = SEND; kind <= ATOMIC; kind++)
		assert_ends_in_doubt(outcomes[kind], -ETIMEDOUT);
	assert_each_takes_effect_once_resumed();
}

Scenario(cancel, of_a_long_queue_only_those_in_doubt_arrive_and_in_order)
{
	uint64_t message[512] = {0};
	struct outcome *sends[400]; /* More than the largest frames take at once. */
	size_t in_doubt = 0;

	pair_open_with(LONG_TIMEOUT, NULL);
	target_stop(pair.target);
	for (size_t i = 0; i < LENGTH(sends); i++) {
		message[0] = i;
		sends[i] = start_send(METHOD_NOTE, message, sizeof(message));
	}
	turn(0);
	for (size_t i = 0; i < LENGTH(sends); i++)
		cancel(sends[i]);
	assert_ends_surely(sends[LENGTH(sends) - 1], -ECANCELED);
	assert_ends_in_doubt(sends[0], -ECANCELED);

	target_resume(pair.target);
	assert_ok(flush_now());
	for (size_t i = 0; i < LENGTH(sends); i++) {
		assert_ends(sends[i], -ECANCELED);
		if (sends[i]->result.in_doubt)
			assert_equal(
				await_item(pair.target_journal, ITEM_MESSAGE, in_doubt++)->value,
				i);
	}
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), in_doubt);
}

Scenario(cancel, a_half_sent_message_never_arrives_in_part)
{
	uint8_t *data = pattern_new(LARGE, 1);
	const struct journal_item *arrived;
	struct outcome *sent;

	pair_open_with(LONG_TIMEOUT, NULL);
	target_stop(pair.target);
	sent = start_send(METHOD_NOTE, data, LARGE);
	turn(0);
	cancel(sent);
	assert_ends_in_doubt(sent, -ECANCELED);

	target_resume(pair.target);
	assert_echoes(pair.rt, pair.peer);
	arrived = journal_find(pair.target_journal, ITEM_MESSAGE, 0);
	if (arrived)
		assert_equal(arrived->digest, digest_of(data, LARGE));
}

static struct outcome *start_held_call(uint64_t number, uint32_t timeout_ms)
{
	struct outcome *called = outcome_new();

	called->op.timeout_ms = timeout_ms;
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_HOLD, &number, 8, &called->op));
	return called;
}

/* The newer calls take over the slots of those given up, and are answered after them. */
Scenario(cancel, a_late_reply_never_matches_a_newer_call)
{
	struct outcome *old[64];
	struct outcome *newer[LENGTH(old)];

	pair_open();
	for (size_t i = 0; i < LENGTH(old); i++)
		old[i] = start_held_call(i, i % 2 ? 1000 : 0);
	await_item(pair.target_journal, ITEM_MESSAGE, LENGTH(old) - 1);
	for (size_t i = 0; i < LENGTH(old); i += 2)
		cancel(old[i]);
	for (size_t i = 0; i < LENGTH(old); i++)
		assert_ends_in_doubt(old[i], i % 2 ? -ETIMEDOUT : -ECANCELED);

	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_RELEASE, NULL, 0, NULL));
	for (size_t i = 0; i < LENGTH(newer); i++)
		newer[i] = start_held_call(1000 + i, 0);
	assert_ok(flush_now());
	for (size_t i = 0; i < LENGTH(newer); i++)
		assert_equal(newer[i]->calls, 0);
	command(METHOD_RELEASE, NULL, 0);
	for (size_t i = 0; i < LENGTH(newer); i++) {
		assert_ends(newer[i], 0);
		assert_bytes(newer[i]->result.data, &(uint64_t){1000 + i}, 8);
	}
}

static void assert_fails_midway(struct bulk *bulk, int status)
{
	assert_ends(bulk->outcome, status);
	assert_equal(bulk->outcome->result.in_doubt, bulk->direction == WE_WRITE);
	assert_at_most(bulk->landed, BULK - 1);
	assert_carries_data(pair.peer, pair.key);
	assert_left_alone(bulk);
	if (bulk->direction == WE_WRITE)
		assert_filled(bulk->remote + bulk->landed, BULK - bulk->landed, 0);
}

/* Whether a bulk transfer ends without an answer from the target. */
static bool is_abandoned(enum direction direction)
{
	return direction == WE_READ && (rails_are_local() || !transfer_is_native(BULK, false));
}

static void cancel_stalled(struct bulk *bulk)
{
	turn_for_ms(QUIET_MS); /* The transfer then has pieces in flight to the stopped target. */
	cancel(bulk->outcome);
	if (is_abandoned(bulk->direction))
		await(bulk->outcome);
	turn_for_ms(QUIET_MS);
	assert_equal(bulk->outcome->calls, is_abandoned(bulk->direction));
}

Scenario(cancel, a_transfer_ends_once_its_buffer_is_out_of_use_and_no_more_lands)
{
	pair_open_with(LONG_TIMEOUT, NULL);
	for (enum direction direction = WE_WRITE; direction <= WE_READ; direction++) {
		struct bulk *bulk = bulk_frozen(direction);

		if (stopped_peer_serves(BULK))
			cancel(bulk->outcome);
		else
			cancel_stalled(bulk);
		target_resume(pair.target);
		assert_fails_midway(bulk, -ECANCELED);
	}
}

Scenario(timeout, a_transfer_ends_once_its_buffer_is_out_of_use_and_no_more_lands)
{
	need_stalled_transfers();
	pair_open_with(LONG_TIMEOUT, NULL);
	for (enum direction direction = WE_WRITE; direction <= WE_READ; direction++) {
		struct bulk *bulk = bulk_new(direction);

		bulk->outcome->op.timeout_ms = 1000;
		bulk_start_and_freeze(bulk);
		if (is_abandoned(direction))
			await(bulk->outcome);
		else
			turn_for_ms(1000 + QUIET_MS);
		assert_equal(bulk->outcome->calls, is_abandoned(direction));
		target_resume(pair.target);
		assert_fails_midway(bulk, -ETIMEDOUT);
	}
}

/* The memory is unmapped before the data arrives, so a late store would be a fault. */
Scenario(cancel, an_abandoned_read_frees_its_region_and_a_flush_waits_for_its_data)
{
	uint8_t *buffer =
		mmap(NULL, SMALL, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct outcome *read, *flushed, *deregistered = outcome_new();
	fabrt_mem_t mem;

	need_target_to_serve();
	pair_open_with(LONG_TIMEOUT, NULL);
	mem = register_local(buffer, SMALL, 0).mem;
	target_stop(pair.target);
	read = start(SMALL_READ, buffer, 0);
	turn_until(counter(pair.rt, "ops.emulated") > 0);
	assert_ok(fabrt_deregister(pair.rt, mem, &deregistered->op));
	cancel(read);
	assert_ends_surely(read, -ECANCELED);
	assert_ends(deregistered, 0);
	assert_at_least(deregistered->moment, read->moment);
	assert_ok(munmap(buffer, SMALL));
	flushed = start_flush();
	turn_for_ms(QUIET_MS);
	assert_equal(flushed->calls, 0);

	target_resume(pair.target);
	assert_ends(flushed, 0);
	assert_carries_data(pair.peer, pair.key);
}

Scenario(cancel, an_abandoned_read_is_not_reported_again_when_its_peer_dies)
{
	struct outcome *read;

	pair_open_with(LONG_TIMEOUT, NULL);
	target_stop(pair.target);
	read = start(SMALL_READ, buffer_new(SMALL), QUIET_MS);
	assert_ends_surely(read, -ETIMEDOUT);
	target_kill(pair.target);
	await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
	assert_equal(read->calls, 1);
}

static void assert_dropped_for_a_timeout(void)
{
	assert_status(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, -ECONNABORTED);
	target_resume(pair.target);
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
}

/* The first transfers import the key, so that this one posts its pieces in its first turn. */
static void assert_hard_timeout_ends(enum direction direction)
{
	struct bulk *bulk;

	need_target_to_serve();
	if (direction == WE_READ)
		need_stalled_transfers();
	pair_open_with(LONG_TIMEOUT, NULL);
	await_every_link();
	assert_carries_data(pair.peer, pair.key);
	bulk = bulk_new(direction);
	bulk->outcome->op.flags = FABRT_HARD_TIMEOUT;
	bulk->outcome->op.timeout_ms = QUIET_MS;
	target_stop(pair.target);
	bulk_start(bulk);
	assert_ends(bulk->outcome, -ETIMEDOUT);
	assert_equal(bulk->outcome->result.in_doubt, direction == WE_WRITE);
	if (is_abandoned(direction)) {
		target_resume(pair.target);
		assert_carries_data(pair.peer, pair.key);
	} else {
		assert_dropped_for_a_timeout();
	}
	assert_left_alone(bulk);
}

Scenario(timeout, a_hard_one_drops_the_peer_to_end_a_write)
{
	assert_hard_timeout_ends(WE_WRITE);
}

Scenario(timeout, a_hard_one_drops_the_peer_only_if_a_read_cannot_be_abandoned)
{
	assert_hard_timeout_ends(WE_READ);
}

Scenario(timeout, a_hard_one_drops_the_peer_to_return_the_buffers_of_a_flush)
{
	struct outcome *flushed = outcome_with(FABRT_HARD_TIMEOUT);
	struct outcome *called;

	pair_open_with(LONG_TIMEOUT, NULL);
	target_stop(pair.target);
	called = start_call(METHOD_ECHO, NULL, 0);
	assert_ok(submit(SMALL_WRITE, buffer_new(SMALL), NULL));
	flushed->op.timeout_ms = 20;
	assert_ok(fabrt_flush(pair.rt, pair.peer, &flushed->op));
	assert_ends(flushed, -ETIMEDOUT);
	assert_ends(called, -ECONNABORTED);
	assert_dropped_for_a_timeout();
}

Scenario(timeout, a_hard_one_keeps_the_peer_if_no_buffer_is_in_use)
{
	static const enum kind kinds[] = {SEND, CALL, ATOMIC, SMALL_READ, SMALL_WRITE};
	uint8_t *buffer = buffer_new(SMALL);

	pair_open_with(LONG_TIMEOUT, NULL);
	target_stop(pair.target);
	for (size_t i = 0; i < LENGTH(kinds); i++) {
		/* The fence keeps the write from starting. */
		struct outcome *outcome = outcome_with(FABRT_HARD_TIMEOUT |
						       (kinds[i] == SMALL_WRITE ? FABRT_FENCE : 0));

		in_case("kind %d", kinds[i]);
		outcome->op.timeout_ms = 20;
		assert_ok(submit(kinds[i], buffer, &outcome->op));
		assert_ends(outcome, -ETIMEDOUT);
	}
	target_resume(pair.target);
	assert_carries_data(pair.peer, pair.key);
}

Scenario(timeout, a_flush_ends_with_the_abandoned_read_that_it_waits_for)
{
	pair_open_with(LONG_TIMEOUT, NULL);
	target_stop(pair.target);
	for (uint32_t flags = 0; flags <= FABRT_HARD_TIMEOUT; flags += FABRT_HARD_TIMEOUT) {
		struct outcome *flushed = outcome_with(flags);

		in_case("flags %u", flags);
		flushed->op.timeout_ms = 20;
		assert_ok(submit(SMALL_READ, buffer_new(SMALL),
				 &(fabrt_op_t){.timeout_ms = flags ? 20 : 60}));
		assert_ok(fabrt_flush(pair.rt, pair.peer, &flushed->op));
		assert_ends(flushed, -ETIMEDOUT);
	}
	target_resume(pair.target);
	assert_echoes(pair.rt, pair.peer);
}

Scenario(cancel, a_transfer_that_cannot_drain_ends_when_its_peer_is_dropped)
{
	struct bulk *bulk;

	need_target_to_serve();
	pair_open_with(SHORT_TIMEOUT, NULL);
	bulk = bulk_frozen(WE_WRITE);
	turn_for_ms(QUIET_MS);
	cancel(bulk->outcome);
	assert_ends_in_doubt(bulk->outcome, -ECANCELED);
	assert_status(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, -EHOSTDOWN);

	target_resume(pair.target);
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
	assert_left_alone(bulk);
}

Scenario(timeout, a_flush_ends_in_doubt_and_the_next_still_waits)
{
	struct outcome *hasty = outcome_new();

	pair_open_with(LONG_TIMEOUT, NULL);
	target_stop(pair.target);
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, NULL));
	hasty->op.timeout_ms = 20;
	assert_ok(fabrt_flush(pair.rt, pair.peer, &hasty->op));
	assert_ends_in_doubt(hasty, -ETIMEDOUT);

	target_resume(pair.target);
	assert_ok(flush_now());
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 1);
}

Scenario(cancel, a_flush_waits_for_the_buffers_that_it_returns)
{
	uint8_t *data = pattern_new(BULK, 1);
	struct outcome *flushed;

	pair_open_with(LONG_TIMEOUT, NULL);
	target_stop(pair.target);
	assert_ok(fabrt_write(pair.rt, pair.peer, data, BULK, pair.key, 0, NULL));
	flushed = start_flush();
	turn(0);
	cancel(flushed);
	turn_for_ms(QUIET_MS);
	assert_equal(flushed->calls, 0);

	target_resume(pair.target);
	assert_ends(flushed, -ECANCELED);
	memset(data, POISON, BULK);
	assert_ok(flush_now());
	cr_assert_null(memchr(pair.target_memory, POISON, BULK));
}

static void assert_connect_is_given_up(bool by_timeout)
{
	int status = by_timeout ? -ETIMEDOUT : -ECANCELED;
	struct outcome *connected = outcome_new();
	struct outcome *queued;

	pair_prepare(LONG_TIMEOUT, NULL);
	target_stop(pair.target);
	connected->op.timeout_ms = by_timeout ? QUIET_MS : 0;
	assert_ok(fabrt_connect(pair.rt, pair.target->address, &pair.peer, &connected->op));
	queued = start_send(METHOD_NOTE, NULL, 0);
	turn_for_ms(QUIET_MS);
	if (!by_timeout)
		cancel(connected);
	assert_ends(connected, status);
	assert_ends_surely(queued, status);
	assert_status(fabrt_flush(pair.rt, pair.peer, never()), -ENOTCONN);
	assert_equal(pair.events->length, 0);

	target_resume(pair.target);
	assert_echoes(pair.rt, connect_now(pair.rt, pair.target->address));
	assert_equal(pair.target_journal->length, 1);
}

Scenario(cancel, a_connect_drops_its_peer)
{
	assert_connect_is_given_up(false);
}

Scenario(timeout, a_connect_drops_its_peer)
{
	assert_connect_is_given_up(true);
}

/* Each round lets the handshake get one step further. */
Scenario(cancel, a_connect_at_any_step_leaves_nothing_behind)
{
	size_t local_fds, remote_fds;

	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	await_every_link();
	local_fds = open_fds(getpid());
	remote_fds = open_fds(pair.target->pid);
	for (int steps = 0, status = -1; status != 0; steps++) {
		struct outcome *connected = outcome_new();
		fabrt_peer_t peer;

		assert_ok(fabrt_connect(pair.rt, pair.target->address, &peer, &connected->op));
		for (int step = 0; step < steps && connected->calls == 0; step++)
			turn(10);
		if (connected->calls == 0)
			cancel(connected);
		status = await(connected);
		assert_status(status == 0 ? fabrt_disconnect(pair.rt, peer) : status,
			      status == 0 ? 0 : -ECANCELED);
	}
	turn_until(open_fds(getpid()) == local_fds);
	turn_until(open_fds(pair.target->pid) == remote_fds);
	assert_echoes(pair.rt, pair.peer);
}
