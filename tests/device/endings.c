/* Transfers of every pairing that are cut short. These also run on a real GPU.
 *
 * A pool is freed as soon as the contract allows, so a stand-in aborts on any later use. */
#include <stdlib.h>

#include "rig/lanes.h"

/* All lanes together have more than may be under way at once. */
#define LEN (is_on_standins() ? MIB + 5 : 4 * MIB + 5)

/* With the keys leased and the links up, so that pieces leave on the next turn. */
static void open_warm_lanes(void)
{
	lanes_open(LEN);
	each_lane (lane) {
		assert_moves(lane, 8 * KIB);
		lane_clear(lane, LEN);
	}
}

/* None can end until the target resumes. */
static void start_all_against_a_stopped_target(void)
{
	uint64_t posts = counter(pair.rt, "rail.*.posts");

	target_stop(pair.target);
	each_lane (lane)
		lane_start(lane, LEN, 0);
	turn_until(counter(pair.rt, "rail.*.posts") > posts);
}

static void start_all_until_one_ends(void)
{
	each_lane (lane)
		lane_start(lane, LEN, 0);
	assert_ends(lanes[0].outcome, 0);
}

static void assert_all_end(int status)
{
	each_lane (lane)
		assert_ends(lane->outcome, status);
}

static void assert_ends_well_or(struct outcome *outcome, int status)
{
	if (await(outcome) != 0)
		assert_ends(outcome, status);
}

static void free_pools_here(void)
{
	each_lane (lane)
		pool_free(&lane->here->pool);
}

static void check_and_clear(void *arg, const fabrt_result_t *result)
{
	const struct lane *lane = arg;

	outcome_record(lane->outcome, result);
	lane_enter(lane);
	if (result->status == 0)
		assert_moved(lane, LEN);
	lane_clear(lane, LEN);
}

Scenario(endings, no_byte_lands_after_the_callback_of_a_cancel)
{
	size_t cancelled = 0;

	open_warm_lanes();
	target_stop(pair.target);
	each_lane (lane) {
		lane->outcome = outcome_new();
		lane->outcome->op.done = check_and_clear;
		lane->outcome->op.arg = lane;
		assert_ok(segment_submit(lane->is_write, lane_segment(lane, LEN),
					 &lane->outcome->op));
	}
	turn(0);
	each_lane (lane)
		assert_ok(fabrt_cancel(pair.rt, lane->outcome->ticket));
	target_resume(pair.target);
	each_lane (lane) {
		assert_ends_well_or(lane->outcome, -ECANCELED);
		cancelled += lane->outcome->result.status != 0;
	}
	assert_at_least(cancelled, 1);

	/* Later traffic brings out any write that still waits for a flush. */
	each_lane (lane) {
		assert_moves(lane, SMALL);
		lane_clear(lane, SMALL);
	}
	each_lane (lane)
		assert_untouched(lane, LEN);
}

static void check_and_free(void *arg, const fabrt_result_t *result)
{
	struct site *site = arg;

	assert_ok(result->status);
	each_lane (lane) {
		if (lane->here != site)
			continue;
		assert_equal(lane->outcome->calls, 1);
		assert_ok(lane->outcome->result.status);
		assert_moved(lane, LEN);
	}
	pool_free(&site->pool);
}

/* There is one such lane for each site of a side. */
static bool writes_to_its_like(const struct lane *lane)
{
	return lane->is_write && lane->here->kind == lane->there->kind;
}

Scenario(endings, a_deregister_here_waits_for_its_transfers)
{
	open_warm_lanes();
	start_all_against_a_stopped_target();
	each_lane (lane) {
		fabrt_op_t op = {.done = check_and_free, .arg = lane->here};

		if (writes_to_its_like(lane))
			site_deregister(lane->here, &op);
	}
	target_resume(pair.target);
	each_lane (lane)
		turn_until(!lane->here->pool.addr);
	assert_calls_are_answered();
}

Scenario(endings, a_deregister_there_shuts_transfers_out)
{
	size_t sites = 0;

	open_warm_lanes();
	start_all_until_one_ends();
	each_lane (lane) {
		if (writes_to_its_like(lane))
			site_start_deregister(lane->there);
		sites += writes_to_its_like(lane);
	}
	turn_until(shared->deregistered == sites);
	each_lane (lane) {
		assert_ends_well_or(lane->outcome, -EACCES);
		if (!lane->is_write && lane->outcome->result.status == 0)
			assert_moved(lane, LEN);
		assert_status(segment_now(lane->is_write, lane_segment(lane, LEN)), -EACCES);
	}
	assert_calls_are_answered();
}

static void deregister_and_free_here(void)
{
	each_lane (lane) {
		struct outcome *gone;

		if (!writes_to_its_like(lane))
			continue;
		gone = outcome_new();
		site_deregister(lane->here, &gone->op);
		assert_ends(gone, 0);
		pool_free(&lane->here->pool);
	}
}

/* On a connectionless rail, only that ends a post to a peer that has gone. */
static void let_the_nic_give_up(void)
{
	assert_ok(unsetenv("STRICT_GIVE_UP_MS"));
}

Scenario(endings, a_killed_peer_returns_every_buffer)
{
	let_the_nic_give_up();
	open_warm_lanes();
	start_all_against_a_stopped_target();
	target_kill(pair.target);
	assert_all_end(-ECONNRESET);
	deregister_and_free_here();
}

Scenario(endings, a_stopped_peer_returns_every_buffer)
{
	let_the_nic_give_up();
	open_warm_lanes();
	start_all_against_a_stopped_target();
	assert_ok(fabrt_peer_watch(pair.rt, pair.peer, 50));
	assert_all_end(-EHOSTDOWN);
	deregister_and_free_here();

	target_resume(pair.target);
	await_entry(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
}

Scenario(endings, a_close_returns_every_buffer)
{
	open_warm_lanes();
	start_all_until_one_ends();
	runtime_close(pair.rt);
	each_lane (lane) {
		assert_equal(lane->outcome->calls, 1);
		assert_ends_well_or(lane->outcome, -ECANCELED);
		if (lane->outcome->result.status == 0)
			assert_moved(lane, LEN);
	}
	free_pools_here();
	await_entry(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
}
