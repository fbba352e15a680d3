/* Transfers of every pairing that end early. These tests also run on a real GPU. A pool is freed as
 * soon as the contract allows, so a stand-in aborts on any later use. */
#include <stdlib.h>

#include "rig/pairings.h"

/* All pairings together have more bytes than may be in flight at once. */
#define LEN (is_on_standins() ? MIB + 5 : 4 * MIB + 5)

/* Imports the rkeys and brings the links up first, so that pieces leave on the next turn. */
static void open_warm_pairings(void)
{
	pairings_open(LEN);
	each_pairing(pairing)
	{
		assert_moves(pairing, 8 * KIB);
		pairing_clear(pairing, LEN);
	}
}

/* No transfer can end until the target resumes. */
static void start_all_against_a_stopped_target(void)
{
	uint64_t posts = counter(pair.rt, "rail.*.posts");

	target_stop(pair.target);
	each_pairing(pairing) pairing_start(pairing, LEN, 0);
	turn_until(counter(pair.rt, "rail.*.posts") > posts);
}

static void start_all_until_one_ends(void)
{
	each_pairing(pairing) pairing_start(pairing, LEN, 0);
	assert_ends(pairings[0].outcome, 0);
}

static void assert_all_end(int status)
{
	each_pairing(pairing) assert_ends(pairing->outcome, status);
}

static void assert_ends_well_or(struct outcome *outcome, int status)
{
	if (await(outcome) != 0)
		assert_ends(outcome, status);
}

static void free_local_pools(void)
{
	each_pairing(pairing) pool_free(&pairing->local->pool);
}

static void check_and_clear(void *arg, const fabrt_result_t *result)
{
	const struct pairing *pairing = arg;

	outcome_record(pairing->outcome, result);
	pairing_enter(pairing);
	if (result->status == 0)
		assert_moved(pairing, LEN);
	pairing_clear(pairing, LEN);
}

Scenario(endings, no_byte_lands_after_the_callback_of_a_cancel)
{
	size_t cancelled = 0;

	open_warm_pairings();
	target_stop(pair.target);
	each_pairing(pairing)
	{
		pairing->outcome = outcome_new();
		pairing->outcome->op.done = check_and_clear;
		pairing->outcome->op.arg = pairing;
		assert_ok(segment_submit(pairing->is_write, pairing_segment(pairing, LEN),
					 &pairing->outcome->op));
	}
	turn(0);
	each_pairing(pairing) assert_ok(fabrt_cancel(pair.rt, pairing->outcome->ticket));
	target_resume(pair.target);
	each_pairing(pairing)
	{
		assert_ends_well_or(pairing->outcome, -ECANCELED);
		cancelled += pairing->outcome->result.status != 0;
	}
	assert_at_least(cancelled, 1);

	/* Later traffic makes visible any write that still waits for a device sync. */
	each_pairing(pairing)
	{
		assert_moves(pairing, SMALL);
		pairing_clear(pairing, SMALL);
	}
	each_pairing(pairing) assert_untouched(pairing, LEN);
}

static void check_and_free(void *arg, const fabrt_result_t *result)
{
	struct mr *mr = arg;

	assert_ok(result->status);
	each_pairing(pairing)
	{
		if (pairing->local != mr)
			continue;
		assert_equal(pairing->outcome->calls, 1);
		assert_ok(pairing->outcome->result.status);
		assert_moved(pairing, LEN);
	}
	pool_free(&mr->pool);
}

/* There is one such pairing for each MR of a side. */
static bool writes_to_its_like(const struct pairing *pairing)
{
	return pairing->is_write && pairing->local->kind == pairing->remote->kind;
}

Scenario(endings, a_staged_read_ends_at_its_cancel_and_stores_nothing_later)
{
	open_warm_pairings();
	each_pairing(pairing)
	{
		if (pairing->is_write || pairing->local->kind == HOST ||
		    goes_direct(pairing->local->kind))
			continue;
		target_stop(pair.target);
		pairing_start(pairing, LEN, 0);
		turn(0);
		assert_ok(fabrt_cancel(pair.rt, pairing->outcome->ticket));
		assert_ends(pairing->outcome, -ECANCELED);
		target_resume(pair.target);
		assert_ok(flush_now());
		assert_untouched(pairing, LEN);
	}
	assert_calls_are_answered();
}

Scenario(endings, a_local_deregister_waits_for_its_transfers)
{
	open_warm_pairings();
	start_all_against_a_stopped_target();
	each_pairing(pairing)
	{
		fabrt_op_t op = {.done = check_and_free, .arg = pairing->local};

		if (writes_to_its_like(pairing))
			mr_deregister(pairing->local, &op);
	}
	target_resume(pair.target);
	each_pairing(pairing) turn_until(!pairing->local->pool.addr);
	assert_calls_are_answered();
}

Scenario(endings, a_remote_deregister_shuts_transfers_out)
{
	size_t mrs = 0;

	open_warm_pairings();
	start_all_until_one_ends();
	each_pairing(pairing)
	{
		if (writes_to_its_like(pairing))
			mr_start_deregister(pairing->remote);
		mrs += writes_to_its_like(pairing);
	}
	turn_until(shared->deregistered == mrs);
	each_pairing(pairing)
	{
		assert_ends_well_or(pairing->outcome, -EACCES);
		if (!pairing->is_write && pairing->outcome->result.status == 0)
			assert_moved(pairing, LEN);
		assert_status(segment_now(pairing->is_write, pairing_segment(pairing, LEN)),
			      -EACCES);
	}
	assert_calls_are_answered();
}

static void deregister_and_free_local(void)
{
	each_pairing(pairing)
	{
		struct outcome *gone;

		if (!writes_to_its_like(pairing))
			continue;
		gone = outcome_new();
		mr_deregister(pairing->local, &gone->op);
		assert_ends(gone, 0);
		pool_free(&pairing->local->pool);
	}
}

/* On a connectionless rail, only the NIC's own timeout ends a post to a peer that has gone. */
static void let_the_nic_give_up(void)
{
	assert_ok(unsetenv("STRICT_GIVE_UP_MS"));
}

Scenario(endings, a_killed_peer_returns_every_buffer)
{
	let_the_nic_give_up();
	open_warm_pairings();
	start_all_against_a_stopped_target();
	target_kill(pair.target);
	assert_all_end(-ECONNRESET);
	deregister_and_free_local();
}

Scenario(endings, a_stopped_peer_returns_every_buffer)
{
	let_the_nic_give_up();
	open_warm_pairings();
	start_all_against_a_stopped_target();
	assert_ok(fabrt_peer_watch(pair.rt, pair.peer, 50));
	assert_all_end(-EHOSTDOWN);
	deregister_and_free_local();

	target_resume(pair.target);
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
}

Scenario(endings, a_close_returns_every_buffer)
{
	open_warm_pairings();
	start_all_until_one_ends();
	runtime_close(pair.rt);
	each_pairing(pairing)
	{
		assert_equal(pairing->outcome->calls, 1);
		assert_ends_well_or(pairing->outcome, -ECANCELED);
		if (pairing->outcome->result.status == 0)
			assert_moved(pairing, LEN);
	}
	free_local_pools();
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
}
