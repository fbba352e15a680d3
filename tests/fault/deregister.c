/* Deregistering a region while a peer is in the middle of moving its bytes. */
#include "fault.h"

static void assert_cut_off_by_deregister(enum direction direction)
{
	struct bulk *bulk = bulk_frozen(direction);
	struct outcome *deregistered = bulk_deregister(bulk);

	target_resume(pair.target);
	assert_ends(deregistered, 0);
	assert_ends(bulk->outcome, 0);
	assert_status(-(int)bulk->outcome->result.value, -EACCES);
	assert_carries_data(pair.peer, pair.key);
	assert_left_alone(bulk);
}

Scenario(deregister, cuts_off_a_peers_transfer_midway_and_keeps_the_peer)
{
	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	assert_cut_off_by_deregister(TARGET_WRITES);
	assert_cut_off_by_deregister(TARGET_READS);
}

/* With the call cancelled, only the deregister waits on the peer. If the peer has imported no rkey,
 * the deregister need not wait, and the peer stays connected. */
static void assert_stopped_peer_is_shut_out(enum direction direction)
{
	struct bulk *bulk;

	pair_open_with(SHORT_TIMEOUT, LONG_TIMEOUT);
	bulk = bulk_frozen(direction);
	assert_ok(fabrt_cancel(pair.rt, bulk->outcome->ticket));
	assert_ends(bulk_deregister(bulk), 0);

	target_resume(pair.target);
	turn_for_ms(QUIET_MS);
	assert_carries_data(connect_now(pair.rt, pair.target->address), pair.key);
	assert_left_alone(bulk);
}

Scenario(deregister, shuts_out_a_stopped_writer)
{
	assert_stopped_peer_is_shut_out(TARGET_WRITES);
}

Scenario(deregister, shuts_out_a_stopped_reader)
{
	assert_stopped_peer_is_shut_out(TARGET_READS);
}

Scenario(deregister, ends_when_the_holder_that_it_waits_for_dies)
{
	struct outcome *deregistered;
	struct bulk *bulk;

	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	bulk = bulk_frozen(TARGET_WRITES);
	deregistered = bulk_deregister(bulk);
	turn(0);
	target_kill(pair.target);
	assert_ends(deregistered, 0);
	assert_ends(bulk->outcome, -ECONNRESET);
	assert_left_alone(bulk);
}

Scenario(deregister, waits_for_a_local_read_from_a_stopped_peer_until_that_is_dropped)
{
	struct outcome *deregistered = outcome_new();
	struct registration local;
	struct bulk *bulk;

	need_stalled_transfers();
	pair_open_with(SHORT_TIMEOUT, LONG_TIMEOUT);
	bulk = bulk_new(WE_READ);
	local = register_local(bulk->local, BULK, 0);
	bulk_start_and_freeze(bulk);
	assert_ok(fabrt_deregister(pair.rt, local.mem, &deregistered->op));
	assert_ends(deregistered, 0);
	assert_equal(bulk->outcome->calls, 1);
	assert_ends(bulk->outcome, -EHOSTDOWN);

	target_resume(pair.target);
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
	turn_for_ms(QUIET_MS);
	assert_left_alone(bulk);
}
