/* Peers that differ in their NICs, and what one leaves behind. */
#include "rails.h"

static void have_target(uint32_t method, const fabrt_key_t *key)
{
	command(method, &(struct transfer){*key, LARGE}, sizeof(struct transfer));
}

static bool each_has_moved_data(const struct strict_nic *nics, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		if (nics[i].writes == 0 || nics[i].reads == 0)
			return false;
	}
	return true;
}

static bool dialler_uses_all(unsigned nics)
{
	assert_moves_data();
	return each_has_moved_data(local_nic, nics);
}

static bool listener_uses_all(unsigned nics, uint8_t *local, const fabrt_key_t *key)
{
	pattern_fill(pair.target_memory, LARGE, next_moment());
	have_target(METHOD_WRITE_BACK, key);
	assert_bytes(local, pair.target_memory, LARGE);
	pattern_fill(local, LARGE, next_moment());
	have_target(METHOD_READ_BACK, key);
	assert_bytes(pair.target_memory, local, LARGE);
	return each_has_moved_data(remote_nic, nics);
}

/* The listener goes first, so that it has to ask for the links that it lacks. */
static void assert_all_nics_work(unsigned local_nics, unsigned remote_nics)
{
	uint8_t *local = buffer_new(LARGE);
	struct registration region;

	in_case("%u NICs dial %u", local_nics, remote_nics);
	rig_open(local_nics, remote_nics, "");
	region = register_local(local, LARGE, ALL_RIGHTS);
	turn_until(listener_uses_all(remote_nics, local, &region.key));
	turn_until(dialler_uses_all(local_nics));
	assert_equal(total(local_nic, refused_rma) + total(remote_nic, refused_rma), 0);
	assert_uneventful();
	runtime_close(pair.rt);
}

Scenario(peers, with_unequal_counts_of_nics_use_all_of_them)
{
	assert_all_nics_work(3, 2);
	assert_all_nics_work(2, 5);
	assert_all_nics_work(1, 3);
	assert_all_nics_work(4, 1);
}

static bool leaves_in_doubt(void)
{
	size_t index = journal_count(pair.events, FABRT_EVENT_PEER_DOWN);

	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	pair.peer = connect_now(pair.rt, pair.target->address);
	return await_item(pair.events, FABRT_EVENT_PEER_DOWN, index)->in_doubt;
}

Scenario(peers, go_down_in_doubt_only_with_keys_of_a_connectionless_rail)
{
	bool is_connectionless = !profile_is("verbs");
	struct outcome *deregistered = outcome_new();
	struct registration region;

	rig_open(2, 2, "");
	region = register_local(buffer_new(LARGE), LARGE, ALL_RIGHTS);
	in_case("only this side has held keys");
	assert_moves_data();
	assert_equal(leaves_in_doubt(), false);
	assert_equal(await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0)->in_doubt,
		     is_connectionless);

	in_case("its write was emulated");
	command(METHOD_WRITE_BACK, &(struct transfer){region.key, SMALL}, sizeof(struct transfer));
	assert_equal(leaves_in_doubt(), false);

	in_case("it holds keys");
	have_target(METHOD_WRITE_BACK, &region.key);
	assert_equal(leaves_in_doubt(), is_connectionless);

	in_case("it has given its keys back");
	have_target(METHOD_WRITE_BACK, &region.key);
	assert_ok(fabrt_deregister(pair.rt, region.mem, &deregistered->op));
	assert_ends(deregistered, 0);
	assert_equal(leaves_in_doubt(), false);
}
