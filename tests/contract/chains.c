/* Operations that are chained to another one with `after`. */
#include "harness.h"

enum {
	LONG_CHAIN = 20000,
};

static struct outcome *outcome_after(fabrt_ticket_t ticket)
{
	struct outcome *outcome = outcome_new();

	outcome->op.after = ticket;
	return outcome;
}

static struct outcome *start_note_after(uint64_t value, fabrt_ticket_t ticket)
{
	struct outcome *note = outcome_after(ticket);

	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, &value, sizeof(value), &note->op));
	return note;
}

/* Starts a call that succeeds after METHOD_RELEASE. */
static struct outcome *start_held_call(void)
{
	return start_call(METHOD_HOLD, &(uint64_t){0}, sizeof(uint64_t));
}

Scenario(chains, a_message_follows_the_data_of_its_write)
{
	uint8_t *data = pattern_new(LARGE, 1);

	pair_open();
	pair.target->shared->watched_len = LARGE;
	assert_ends(start_note_after(1, start_write(data, LARGE, pair.key, 0)->ticket), 0);
	assert_equal(await_item(pair.target_journal, ITEM_MESSAGE, 0)->watched,
		     digest_of(data, LARGE));
}

Scenario(chains, every_kind_of_operation_can_follow_another)
{
	uint8_t *data = pattern_new(LARGE, 1), *copy = buffer_new(LARGE);
	const fabrt_atomic_t load = {.kind = FABRT_ATOMIC_LOAD, .width = 8};
	struct outcome *timer = outcome_new(), *write, *read, *atomic, *call;

	pair_open();
	assert_ok(fabrt_after(pair.rt, 1000, &timer->op));
	write = outcome_after(timer->ticket);
	assert_ok(fabrt_write(pair.rt, pair.peer, data, LARGE, pair.key, 0, &write->op));
	read = outcome_after(write->ticket);
	assert_ok(fabrt_read(pair.rt, pair.peer, copy, LARGE, pair.key, 0, &read->op));
	atomic = outcome_after(read->ticket);
	assert_ok(fabrt_atomic(pair.rt, pair.peer, &load, pair.key, 0, &atomic->op));
	call = outcome_after(atomic->ticket);
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, data, SMALL, &call->op));
	assert_ends(call, 0);
	assert_bytes(copy, data, LARGE);
	assert_bytes(&atomic->result.value, data, sizeof(uint64_t));
	assert_bytes(call->result.data, data, SMALL);
}

Scenario(chains, a_waiting_operation_holds_nothing_back)
{
	struct outcome *held, *chained, *fenced = outcome_with(FABRT_FENCE);

	pair_open();
	held = start_held_call();
	chained = start_note_after(1, held->ticket);
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, &(uint64_t){2}, 8, &fenced->op));
	assert_ends(fenced, 0);
	assert_ok(flush_now());
	assert_equal(chained->calls, 0);
	command(METHOD_RELEASE, NULL, 0);
	assert_ends(chained, 0);
	assert_equal(await_item(pair.target_journal, ITEM_MESSAGE, 1)->value, 2);
	assert_equal(await_item(pair.target_journal, ITEM_MESSAGE, 2)->value, 1);
}

static void send_and_flush(void *flush, const fabrt_result_t *result)
{
	assert_ok(result->status);
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, &(uint64_t){2}, 8, NULL));
	assert_ok(fabrt_flush(pair.rt, pair.peer, &((struct outcome *)flush)->op));
}

Scenario(chains, an_operation_is_ahead_of_what_its_predecessors_callback_submits)
{
	struct outcome *flush = outcome_new(), *chained;
	fabrt_ticket_t call;

	pair_open();
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, NULL, 0,
			     &(fabrt_op_t){.done = send_and_flush, .arg = flush, .ticket = &call}));
	chained = start_note_after(1, call);
	assert_ends(flush, 0);
	assert_equal(chained->calls, 1);
	assert_equal(await_item(pair.target_journal, ITEM_MESSAGE, 0)->value, 1);
}

Scenario(chains, a_failure_cancels_only_its_own_chain)
{
	uint8_t *data = pattern_new(SMALL, 1);
	const fabrt_key_t *revoked;
	struct outcome *bad, *good;

	pair_open();
	revoked = revoked_key();
	bad = start_note_after(1, start_write(data, SMALL, revoked, 0)->ticket);
	good = start_note_after(2, start_write(data, SMALL, pair.key, 0)->ticket);
	assert_ends(bad, -ECANCELED);
	assert_equal(bad->result.in_doubt, 0);
	assert_ends(good, 0);
	assert_ok(flush_now());
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 1);
	assert_equal(await_item(pair.target_journal, ITEM_MESSAGE, 0)->value, 2);
}

Scenario(chains, a_flush_passes_its_outcome_on)
{
	const fabrt_key_t *revoked;

	pair_open();
	revoked = revoked_key();
	assert_ok(fabrt_write(pair.rt, pair.peer, buffer_new(SMALL), SMALL, revoked, 0, NULL));
	assert_ends(start_note_after(1, start_flush()->ticket), -ECANCELED);
	assert_ends(start_note_after(2, start_flush()->ticket), 0);
}

Scenario(chains, may_cross_peers)
{
	struct outcome *connect = outcome_new(), *held = outcome_new(), *chained;
	fabrt_peer_t other;

	pair_open();
	assert_ok(fabrt_connect(pair.rt, pair.target->address, &other, &connect->op));
	assert_ends(start_note_after(1, connect->ticket), 0);
	assert_ok(fabrt_call(pair.rt, other, METHOD_HOLD, &(uint64_t){0}, 8, &held->op));
	chained = start_note_after(2, held->ticket);
	assert_ok(fabrt_disconnect(pair.rt, other));
	assert_ends(chained, -ECANCELED);
	assert_echoes(pair.rt, pair.peer);
}

Scenario(chains, a_waiting_operation_can_be_cancelled_or_time_out)
{
	struct outcome *held, *cancelled, *timed;

	pair_open();
	held = start_held_call();
	cancelled = start_note_after(1, held->ticket);
	timed = outcome_after(held->ticket);
	timed->op.timeout_ms = 10;
	assert_ok(fabrt_write(pair.rt, pair.peer, pattern_new(8, 1), 8, pair.key, 0, &timed->op));
	assert_ok(fabrt_cancel(pair.rt, cancelled->ticket));
	assert_ends(cancelled, -ECANCELED);
	assert_ends(timed, -ETIMEDOUT);
	command(METHOD_RELEASE, NULL, 0);
	assert_ends(held, 0);
	assert_ok(flush_now());
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 1);
	assert_bytes(pair.target_memory, buffer_new(8), 8);
}

static void count_cancelled(void *count, const fabrt_result_t *result)
{
	assert_status(result->status, -ECANCELED);
	++*(size_t *)count;
}

Scenario(chains, a_long_one_fails_to_its_end)
{
	size_t count = 0;
	fabrt_op_t op = {.done = count_cancelled, .arg = &count, .ticket = &op.after};
	struct outcome *held;

	pair_open();
	held = start_held_call();
	op.after = held->ticket;
	for (size_t i = 0; i < LONG_CHAIN; i++)
		assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, &op));
	assert_ok(fabrt_cancel(pair.rt, held->ticket));
	turn_until(count == LONG_CHAIN);
}

Scenario(chains, end_when_the_runtime_closes)
{
	struct outcome *chained;

	pair_open();
	chained = start_note_after(1, start_held_call()->ticket);
	runtime_close(pair.rt);
	assert_equal(chained->calls, 1);
	assert_status(chained->result.status, -ECANCELED);
}

Scenario(chains, need_a_current_ticket_and_an_operation_that_takes_one)
{
	fabrt_op_t op = *never();
	struct outcome *send;

	pair_open();
	send = start_send(METHOD_ECHO, NULL, 0);
	op.after = send->ticket;
	assert_status(fabrt_flush(pair.rt, pair.peer, &op), -EINVAL);
	assert_status(fabrt_after(pair.rt, 0, &op), -EINVAL);
	assert_ends(send, 0);
	assert_status(fabrt_send(pair.rt, pair.peer, METHOD_ECHO, NULL, 0, &op), -ENOENT);
}
