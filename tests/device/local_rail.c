/* Peers on one host that both have RDMA NICs. The NICs carry device memory, and the local rail
 * carries the rest. */
#include <stdlib.h>

#include "../strict/strict.h"
#include "rig/pairings.h"

enum {
	NICS = 2,
};

static struct strict_nic *open_sides(void)
{
	struct strict_board *strict = strict_board_new();

	assert_ok(setenv("STRICT_NICS", text_new("%d", NICS), 1));
	sides_open();
	return strict->nics;
}

static void check_provider(void *arg, const fabrt_connection_t *connection)
{
	(void)arg;
	cr_assert_str_eq(connection->provider, text_new("local+%s", getenv("STRICT_PROFILE")));
	assert_equal(connection->rail_count, NICS + 1);
}

static uint64_t bytes_on(const struct strict_nic *nics)
{
	return nics[0].bytes + nics[1].bytes;
}

static void assert_hosts_use_no_nic(const struct strict_nic *nics)
{
	uint64_t before = bytes_on(nics), native = counter(pair.rt, "ops.native");

	pairings_make((enum kind[]){HOST}, 1, LARGE);
	each_pairing(pairing)
	{
		assert_moves(pairing, SMALL);
		assert_moves(pairing, LARGE);
	}
	assert_ends(start_call(METHOD_ECHO, pattern_new(MIB, 1), MIB), 0);
	assert_equal(counter(pair.rt, "ops.native") - native, pairing_count);
	assert_at_most(bytes_on(nics) - before, KIB); /* a probe, if a link is open */
}

Scenario(local_rail, only_a_devices_bytes_take_a_nic)
{
	const struct strict_nic *nics = open_sides();

	assert_ok(fabrt_peer_describe(pair.rt, pair.peer, check_provider, NULL));
	assert_hosts_use_no_nic(nics);
	assert_equal(nics[0].posts + nics[1].posts, 0);

	pairings_make((enum kind[]){HOST, CUDA}, 2, LARGE);
	each_pairing(pairing)
	{
		uint64_t before = bytes_on(nics);

		if (pairing->local->kind == HOST && pairing->remote->kind == HOST)
			continue;
		assert_moves_by(pairing, LARGE, true);
		assert_at_least(bytes_on(nics) - before, LARGE);
	}
	assert_hosts_use_no_nic(nics);
}

Scenario(local_rail, devices_are_staged_over_it_once_every_nic_has_failed)
{
	struct strict_nic *nics = open_sides();

	pairings_make((enum kind[]){CUDA}, 1, LARGE);
	each_pairing(pairing) assert_moves_by(pairing, LARGE, true);
	nics[0].failing = nics[1].failing = true;
	each_pairing(pairing) assert_moves(pairing, LARGE);
	assert_at_least(counter(pair.rt, "bytes.staged"), LARGE);
	assert_at_least(journal_count(pair.events, FABRT_EVENT_RAIL_DOWN), 1);
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 0);
}
