/* A NIC goes silent or fails, and comes back. Rail N of one side is linked to rail N of the other.
 */
#include <unistd.h>

#include "rails.h"

/* A connectionless link cannot close before the NIC has given up on its posts. */
static struct traffic *open_with_traffic(unsigned rails)
{
	struct traffic *traffic;

	set_knob("STRICT_GIVE_UP_MS", 1500);
	rig_open(rails, rails, "");
	warm_up();
	traffic = traffic_new();
	traffic_run(traffic);
	return traffic;
}

/* The fault hits the first round in flight. The second round has the fault from its start. */
static void assert_survives(struct traffic *traffic, atomic_bool *fault, unsigned rail)
{
	uint64_t start_ms;

	traffic_start(traffic);
	turn(0);
	*fault = true;
	start_ms = now_ms();
	traffic_finish(traffic);
	traffic_run(traffic);
	cr_log_info("%s: two rounds took %u ms", profile(), (unsigned)(now_ms() - start_ms));
	await_rail_down(rail);
	traffic_run(traffic);
	*fault = false;
	assert_rejoins(traffic, rail);
}

Scenario(failover, work_leaves_a_silent_local_nic_and_returns)
{
	struct traffic *traffic = open_with_traffic(2);

	assert_survives(traffic, &local_nic[0].silent, 0);
	assert_equal(count_outages(0), 1);
	assert_equal(count_outages(1), 0);
}

Scenario(failover, work_leaves_a_silent_nic_of_the_target_and_returns)
{
	struct traffic *traffic = open_with_traffic(3);

	assert_survives(traffic, &remote_nic[2].silent, 2);
	assert_equal(count_outages(0) + count_outages(1), 0);
	assert_equal(count_outages(2), 1);
}

Scenario(failover, work_leaves_a_failing_nic_on_either_side_and_returns)
{
	struct traffic *traffic = open_with_traffic(2);

	assert_survives(traffic, &remote_nic[0].failing, 0);
	assert_equal(count_outages(1), 0);
	assert_survives(traffic, &local_nic[1].failing, 1);
}

static bool has_had_outages(struct traffic *traffic, size_t outages)
{
	traffic_run(traffic);
	return journal_count(pair.events, FABRT_EVENT_RAIL_DOWN) >= outages;
}

/* Some of these posts fail after they have had their effect. */
Scenario(failover, posts_that_fail_at_random_fail_no_operation)
{
	struct traffic *traffic;

	set_knob("STRICT_ERRORS", 5000);
	rig_open(3, 3, "");
	traffic = traffic_new();
	turn_until(has_had_outages(traffic, 8));
	assert_rail_events_alternate();
}

Scenario(failover, a_rail_that_is_dead_at_connect_joins_later)
{
	struct traffic *traffic;

	set_knob("STRICT_GIVE_UP_MS", 1500);
	rig_prepare(2, "", 2, "");
	remote_nic[0].silent = true;
	pair.peer = connect_now(pair.rt, pair.target->address);
	traffic = traffic_new();
	traffic_run(traffic);
	await_rail_down(0);
	assert_equal(local_nic[0].writes, 0);
	remote_nic[0].silent = false;
	assert_rejoins(traffic, 0);
	assert_equal(count_outages(1), 0);
}

Scenario(failover, other_rails_take_over_when_both_of_a_peers_links_go_silent)
{
	uint64_t old;

	rig_open(4, 4, "peer_timeout_ms=4000");
	assert_echoes(pair.rt, pair.peer);
	local_nic[0].silent = local_nic[1].silent = true;
	for (uint64_t i = 0; i < 3; i++) {
		fabrt_atomic_t add = {.kind = FABRT_ATOMIC_ADD, .width = 8, .operand = 1};

		assert_ok(atomic_now(add, pair.key, 0, &old));
		assert_equal(old, i);
	}
	assert_at_least(local_nic[2].posts + local_nic[3].posts, 3);
}

/* The target's probes of its own go unanswered meanwhile, and its NIC gives up on every link. */
Scenario(failover, links_that_only_the_listener_has_lost_are_opened_anew)
{
	uint8_t *data = pattern_new(SMALL, 1);

	set_knob("STRICT_GIVE_UP_MS", 300);
	rig_open(2, 2, "peer_timeout_ms=6000");
	usleep(2500 * 1000);
	assert_ok(write_now(data, SMALL, pair.key, 0));
	assert_bytes(pair.target_memory, data, SMALL);
}

Scenario(failover, a_killed_peer_is_no_rails_failure)
{
	open_with_traffic(3);
	assert_death_is_no_rails_failure();
}

Scenario(failover, a_stopped_peer_is_no_rails_failure)
{
	open_with_traffic(3);
	assert_stop_is_no_rails_failure();
}

Scenario(failover, the_log_has_the_providers_own_reason_for_a_failed_post)
{
	struct capture capture;

	rig_prepare(2, "log=warn", 2, "");
	pair.peer = connect_now(pair.rt, pair.target->address);
	warm_up();
	capture = capture_begin();
	local_nic[0].failing = true;
	assert_moves_data();
	await_rail_down(0);
	assert_says(capture_end(capture),
		    text_new("the provider's error is %d: the NIC reports", 7000 + EIO));
}
