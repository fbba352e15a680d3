/* Striping and failover on two soft-RoCE NICs. */
#include "../rails/rails.h"

#include "cabling.h"

/* Several times what the two links have in flight. */
#define BULK (32 * MIB)
/* A silent link fails after a fraction of this. */
#define SHORT_TIMEOUT "peer_timeout_ms=4000"

struct bulk {
	bool is_write;
	uint8_t *local, *from, *to;
};

static struct bulk bulk_new(bool is_write)
{
	uint8_t *local = buffer_new(BULK);

	in_case("%s", is_write ? "a write" : "a read");
	register_local(local, BULK, 0);
	return (struct bulk){is_write, local, is_write ? local : pair.target_memory,
			     is_write ? pair.target_memory : local};
}

static struct outcome *bulk_start(struct bulk bulk)
{
	pattern_fill(bulk.from, BULK, next_moment());
	return bulk.is_write ? start_write(bulk.local, BULK, pair.key, 0)
			     : start_read(bulk.local, BULK, pair.key, 0);
}

static bool has_landed(struct bulk bulk, size_t at)
{
	return memcmp(bulk.to + at, bulk.from + at, PAGE) == 0;
}

static void assert_both_cables_carry(struct bulk bulk)
{
	uint64_t before[CABLES] = {bytes_carried(0), bytes_carried(1)};
	uint64_t native = counter(pair.rt, "ops.native");

	assert_ends(bulk_start(bulk), 0);
	assert_bytes(bulk.to, bulk.from, BULK);
	assert_equal(counter(pair.rt, "ops.native") - native, 1);
	for (unsigned cable = 0; cable < CABLES; cable++)
		assert_at_least(bytes_carried(cable) - before[cable], BULK / 8);
}

Scenario(striping, both_nics_carry_a_large_write_and_a_large_read)
{
	pair_open_cabled("");
	warm_up();
	assert_both_cables_carry(bulk_new(true));
	assert_both_cables_carry(bulk_new(false));
	assert_uneventful();
}

static void assert_survives_a_pull(bool is_write, unsigned cable)
{
	struct traffic *traffic;
	struct outcome *outcome;
	struct bulk bulk;

	pair_open_cabled(SHORT_TIMEOUT);
	warm_up();
	bulk = bulk_new(is_write);
	outcome = bulk_start(bulk);
	turn_until(has_landed(bulk, 0));
	unplug(cable);
	cr_assert_not(has_landed(bulk, BULK - PAGE));
	await_rail_down(cable);
	assert_ends(outcome, 0);
	assert_bytes(bulk.to, bulk.from, BULK);

	memset(pair.target_memory, 0, BULK);
	traffic = traffic_new();
	traffic_run(traffic);
	plug(cable);
	assert_rejoins(traffic, cable);
	assert_equal(count_outages(1 - cable), 0);
}

Scenario(failover, a_write_survives_the_loss_of_the_first_nic_which_then_rejoins)
{
	assert_survives_a_pull(true, 0);
}

Scenario(failover, a_read_survives_the_loss_of_the_second_nic_which_then_rejoins)
{
	assert_survives_a_pull(false, 1);
}

Scenario(failover, every_kind_of_operation_takes_effect_once_whichever_nic_is_lost)
{
	struct traffic *traffic;

	pair_open_cabled(SHORT_TIMEOUT);
	warm_up();
	traffic = traffic_new();
	for (unsigned cable = 0; cable < CABLES; cable++) {
		in_case("cable %u", cable);
		traffic_start(traffic);
		turn(0);
		unplug(cable);
		traffic_finish(traffic);
		traffic_run(traffic);
		await_rail_down(cable);
		plug(cable);
		assert_rejoins(traffic, cable);
	}
}
