/* Peers that are stopped, and peers that are only slow. */
#include "fault.h"

static const struct journal_item *await_dropped_as_silent(void)
{
	const struct journal_item *down = await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);

	assert_equal(down->peer.id, pair.peer.id);
	assert_status(down->status, -EHOSTDOWN);
	assert_equal(down->in_doubt, 0);
	return down;
}

/* Once the runtime has detected the silence, it does nothing more. */
static void wake_dropped_target(void)
{
	target_resume(pair.target);
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
	turn_for_ms(QUIET_MS);
}

static struct outcome *start_atomic(void)
{
	static const fabrt_atomic_t add = {.kind = FABRT_ATOMIC_ADD, .width = 8, .operand = 1};
	struct outcome *added = outcome_new();

	assert_ok(fabrt_atomic(pair.rt, pair.peer, &add, pair.key, 0, &added->op));
	return added;
}

Scenario(silence, ends_each_operation_once_after_peer_timeout_and_then_the_peer)
{
	uint8_t *source = pattern_new(LARGE, 1);
	struct outcome *outcomes[8];
	const struct journal_item *down;
	uint64_t start_ms;

	pair_open_with(SHORT_TIMEOUT, NULL);
	target_stop(pair.target);
	start_ms = now_ms();
	outcomes[0] = start_send(METHOD_NOTE, NULL, 0);
	outcomes[1] = start_call(METHOD_ECHO, NULL, 0);
	outcomes[2] = start_atomic();
	outcomes[3] = start_write(source, SMALL, pair.key, KIB);
	outcomes[4] = start_write(source, LARGE, pair.key, MIB);
	outcomes[5] = start_read(buffer_new(SMALL), SMALL, pair.key, 0);
	outcomes[6] = start_read(buffer_new(LARGE), LARGE, pair.key, 0);
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, NULL));
	outcomes[7] = start_flush();

	down = await_dropped_as_silent();
	/* Silence is counted in ticks of an eighth of the timeout, the first of which has begun. */
	assert_at_least(now_ms() - start_ms, SHORT_TIMEOUT_MS * 7 / 8);
	assert_at_most(now_ms() - start_ms, SHORT_TIMEOUT_MS * 5);
	for (size_t i = 0; i < LENGTH(outcomes); i++) {
		assert_ends(outcomes[i], -EHOSTDOWN);
		assert_at_most(outcomes[i]->moment, down->moment);
	}
	for (size_t i = 0; i < 3; i++)
		assert_equal(outcomes[i]->result.in_doubt, 1);
	assert_status(await_item(pair.events, FABRT_EVENT_ERROR, 0)->status, -EHOSTDOWN);
	assert_status(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, never()), -ENOTCONN);

	wake_dropped_target();
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 1);
	assert_equal(journal_count(pair.events, FABRT_EVENT_ERROR), 1);
	if (!outcomes[4]->result.in_doubt)
		assert_filled(pair.target_memory + MIB, LARGE, 0);
}

static void assert_dropped_peer_leaves_buffer_alone(enum direction direction)
{
	struct bulk *bulk;

	pair_open_with(SHORT_TIMEOUT, LONG_TIMEOUT);
	bulk = bulk_frozen(direction);
	assert_ends(bulk->outcome, -EHOSTDOWN);
	await_dropped_as_silent();
	/* For memory whose key the peer has, that event is what guarantees that the peer's access
	 * has ended. */
	if (!bulk->is_back)
		bulk_take_back(bulk);
	wake_dropped_target();
	assert_left_alone(bulk);
}

Scenario(silence, a_woken_peer_cannot_take_more_of_a_write)
{
	need_target_to_serve();
	assert_dropped_peer_leaves_buffer_alone(WE_WRITE);
}

Scenario(silence, a_woken_peer_cannot_fill_more_of_a_read)
{
	need_stalled_transfers();
	assert_dropped_peer_leaves_buffer_alone(WE_READ);
}

Scenario(silence, a_woken_peer_cannot_go_on_writing_a_region)
{
	assert_dropped_peer_leaves_buffer_alone(TARGET_WRITES);
}

Scenario(silence, a_woken_peer_cannot_go_on_reading_a_region)
{
	assert_dropped_peer_leaves_buffer_alone(TARGET_READS);
}

/* More is stuck than any queue of the provider holds. */
Scenario(silence, of_one_peer_holds_up_no_other)
{
	struct target *other = target_spawn("127.0.0.1:0", NULL);
	uint8_t *source = pattern_new(128 * KIB, 1);
	fabrt_peer_t healthy;
	struct outcome *stuck;

	need_target_to_serve();
	pair_open_with(LONG_TIMEOUT, NULL);
	target_await_ready(other);
	healthy = connect_now(pair.rt, other->address);
	bulk_frozen(WE_READ);
	for (int i = 0; i < 5000; i++)
		assert_ok(fabrt_write(pair.rt, pair.peer, source, 128 * KIB, pair.key, BULK, NULL));
	stuck = start_flush();
	assert_carries_data(healthy, &other->shared->key);
	assert_echoes(pair.rt, connect_now(pair.rt, other->address));
	assert_equal(stuck->calls, 0);

	assert_ok(fabrt_peer_watch(pair.rt, pair.peer, 200));
	assert_ends(stuck, -EHOSTDOWN);
	assert_carries_data(healthy, &other->shared->key);
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 1);
	assert_equal(journal_count(&other->shared->journal, FABRT_EVENT_PEER_DOWN), 0);
}

Scenario(silence, fails_a_connect_after_peer_timeout)
{
	struct outcome *connected = outcome_new();
	struct outcome *queued;
	uint64_t start_ms;

	pair_prepare(SHORT_TIMEOUT, NULL);
	target_stop(pair.target);
	start_ms = now_ms();
	assert_ok(fabrt_connect(pair.rt, pair.target->address, &pair.peer, &connected->op));
	queued = start_send(METHOD_NOTE, NULL, 0);
	assert_ends(connected, -EHOSTDOWN);
	assert_at_least(now_ms() - start_ms, SHORT_TIMEOUT_MS);
	assert_ends(queued, -EHOSTDOWN);
	assert_equal(queued->result.in_doubt, 0);
}

Scenario(silence, is_no_fault_while_nothing_waits)
{
	pair_open_with(SHORT_TIMEOUT, SHORT_TIMEOUT);
	assert_carries_data(pair.peer, pair.key);
	target_stop(pair.target);
	turn_for_ms(2 * SHORT_TIMEOUT_MS);
	target_resume(pair.target);
	assert_carries_data(pair.peer, pair.key);
}

Scenario(silence, that_ends_in_time_loses_nothing)
{
	struct bulk *bulk;

	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	bulk = bulk_frozen(TARGET_WRITES);
	turn_for_ms(QUIET_MS);
	target_resume(pair.target);
	assert_ends(bulk->outcome, 0);
	assert_bytes(bulk->local, bulk->remote, BULK);
}

Scenario(silence, a_slow_handler_whose_loop_turns_is_alive)
{
	struct outcome *held;

	pair_open_with(SHORT_TIMEOUT, SHORT_TIMEOUT);
	held = start_call(METHOD_HOLD, NULL, 0);
	turn_for_ms(2 * SHORT_TIMEOUT_MS + SHORT_TIMEOUT_MS / 2);
	command(METHOD_RELEASE, NULL, 0);
	assert_ends(held, 0);
}

/* The peer has used up half of its time when the stall begins, and answers during it. */
Scenario(silence, a_stall_of_ones_own_drops_nobody)
{
	struct outcome *held;

	pair_open_with(SHORT_TIMEOUT, LONG_TIMEOUT);
	target_stop(pair.target);
	held = start_call(METHOD_HOLD, NULL, 0);
	turn_for_ms(SHORT_TIMEOUT_MS / 2);
	target_resume(pair.target);
	sleep(2 * SHORT_TIMEOUT_MS / 1000);

	turn_for_ms(QUIET_MS);
	command(METHOD_RELEASE, NULL, 0);
	assert_ends(held, 0);
}

/* As when a whole host is suspended: the peer has had no chance to answer. */
Scenario(silence, a_stall_of_both_sides_drops_nobody)
{
	struct outcome *echoed;

	progress_only_in_steps();
	pair_open_with(SHORT_TIMEOUT, SHORT_TIMEOUT);
	target_stop(pair.target);
	echoed = start_call(METHOD_ECHO, NULL, 0);
	turn(0);
	sleep(2 * SHORT_TIMEOUT_MS / 1000);
	turn_for_ms(QUIET_MS);
	target_resume(pair.target);
	assert_ends(echoed, 0);
}

Scenario(watch, drops_a_silent_peer_that_nothing_waits_on_but_not_an_idle_one)
{
	uint64_t start_ms;

	pair_open_with(LONG_TIMEOUT, NULL);
	assert_ok(fabrt_peer_watch(pair.rt, pair.peer, SHORT_TIMEOUT_MS));
	turn_for_ms(SHORT_TIMEOUT_MS + SHORT_TIMEOUT_MS / 2);
	assert_echoes(pair.rt, pair.peer);

	target_stop(pair.target);
	start_ms = now_ms();
	await_dropped_as_silent();
	assert_at_least(now_ms() - start_ms, SHORT_TIMEOUT_MS * 7 / 8);
	assert_status(fabrt_peer_watch(pair.rt, pair.peer, 1), -ENOTCONN);
}

Scenario(watch, can_be_turned_off)
{
	pair_open_with(LONG_TIMEOUT, NULL);
	assert_ok(fabrt_peer_watch(pair.rt, pair.peer, QUIET_MS));
	assert_ok(fabrt_peer_watch(pair.rt, pair.peer, 0));
	target_stop(pair.target);
	turn_for_ms(4 * QUIET_MS);
	target_resume(pair.target);
	assert_echoes(pair.rt, pair.peer);
}

Scenario(watch, that_is_set_again_and_again_hides_no_silence)
{
	struct outcome *called;
	uint32_t round = 0;

	pair_open_with(SHORT_TIMEOUT, NULL);
	target_stop(pair.target);
	called = start_call(METHOD_ECHO, NULL, 0);
	turn_until(fabrt_peer_watch(pair.rt, pair.peer, 60000 * (++round % 3)) == -ENOTCONN);
	assert_ends(called, -EHOSTDOWN);
}
