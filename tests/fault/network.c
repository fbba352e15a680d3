/* The pair in two network namespaces of their own, and the cable between them pulled. */
#include "cables.h"
#include "fault.h"

/* The local rail crosses no cable. With provider=auto it serves only the bystanders. */
static void open_distant_pair(const char *settings)
{
	if (rails_are_local())
		use_provider("auto");
	pair_open_distant(1, settings);
}

static struct bulk *cut_midway(enum direction direction)
{
	struct bulk *bulk = bulk_frozen(direction);

	cable_pull(0);
	target_resume(pair.target);
	return bulk;
}

static void assert_cut_off_peer_is_dropped(enum direction direction)
{
	struct target *other_target;
	fabrt_peer_t bystander;
	struct bulk *bulk;

	open_distant_pair(SHORT_TIMEOUT);
	other_target = target_start("127.0.0.1:0", DISTANT_SECRET);
	bystander = connect_now(pair.rt, other_target->address);
	bulk = cut_midway(direction);
	assert_carries_data(bystander, &other_target->shared->key);
	assert_ends(bulk->outcome, -EHOSTDOWN);
	assert_status(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, -EHOSTDOWN);
	if (!bulk->is_back)
		assert_ends(bulk_deregister(bulk), 0);

	cable_restore(0);
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
	assert_carries_data(connect_over_cable(), pair.key);
	assert_echoes(pair.rt, bystander);
	assert_left_alone(bulk);
}

Scenario(network, a_peer_cut_off_in_the_middle_of_a_write_is_dropped)
{
	assert_cut_off_peer_is_dropped(WE_WRITE);
}

Scenario(network, a_peer_cut_off_in_the_middle_of_a_read_is_dropped)
{
	assert_cut_off_peer_is_dropped(WE_READ);
}

Scenario(network, a_peer_cut_off_in_the_middle_of_its_own_write_is_dropped)
{
	assert_cut_off_peer_is_dropped(TARGET_WRITES);
}

Scenario(network, an_idle_peer_that_is_cut_off_is_dropped_on_both_sides)
{
	open_distant_pair(SHORT_TIMEOUT);
	cable_pull(0);
	assert_status(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, -EHOSTDOWN);
	assert_status(await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0)->status,
		      -EHOSTDOWN);
}

Scenario(network, a_short_outage_loses_nothing)
{
	struct bulk *bulk;

	open_distant_pair(LONG_TIMEOUT);
	bulk = cut_midway(TARGET_WRITES);
	turn_for_ms(QUIET_MS);
	assert_equal(bulk->outcome->calls, 0);
	cable_restore(0);
	assert_ends(bulk->outcome, 0);
	assert_bytes(bulk->local, bulk->remote, BULK);
}
