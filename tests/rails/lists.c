/* A region's own list of rails. */
#include "rails.h"

static void move_between(struct rail_list local, struct rail_list remote)
{
	const fabrt_key_t *key = &target_register_on(0, LARGE, remote)->key;
	uint8_t *memory = pattern_new(LARGE, next_moment());

	register_local_on(memory, LARGE, local);
	assert_ok(write_now(memory, LARGE, key, 0));
	assert_bytes(pair.target_memory, memory, LARGE);
	pattern_fill(pair.target_memory, LARGE, next_moment());
	assert_ok(read_now(memory, LARGE, key, 0));
	assert_bytes(memory, pair.target_memory, LARGE);
}

/* The frame paths use the first two NICs. Any other NIC that has a link has posted something. */
Scenario(lists, regions_keep_to_theirs)
{
	use_profile("efa");
	rig_open(5, 5, "");
	move_between(LIST(3), LIST(2));
	assert_at_least(local_nic[3].bytes, 2 * LARGE);
	assert_equal(total(local_nic, writes), local_nic[3].writes);
	assert_equal(total(local_nic, reads), local_nic[3].reads);
	assert_at_least(remote_nic[2].posts, 1);
	assert_equal(local_nic[2].posts + local_nic[4].posts + remote_nic[3].posts +
			     remote_nic[4].posts,
		     0);
	assert_equal(counter(pair.rt, "ops.emulated"), 0);
}

/* With any other pairing, the fourth local rail would be linked to the failing NIC. */
Scenario(lists, are_paired_by_index)
{
	use_profile("efa");
	rig_open(4, 4, "");
	remote_nic[2].failing = true;
	move_between(LIST(3, 2), LIST(3, 2));
	turn_until(count_outages(2) > 0);
	assert_equal(count_outages(3), 0);
	assert_equal(local_nic[2].writes, 0);
	assert_equal(counter(pair.rt, "ops.emulated"), 0);
}

static int register_on(const uint32_t *rails, size_t count)
{
	fabrt_region_t region = {.addr = buffer_new(PAGE), .len = PAGE, .access = ALL_RIGHTS};
	fabrt_mem_t mem;

	return fabrt_register_on(pair.rt, &region, rails, count, &mem);
}

Scenario(lists, a_bad_one_is_refused)
{
	uint32_t endless[1000];

	for (size_t i = 0; i < LENGTH(endless); i++)
		endless[i] = (uint32_t)i;
	pair_open_with("rails=3", NULL);
	assert_status(register_on((uint32_t[]){3}, 1), -EINVAL);
	cr_assert(strstr(fabrt_error(), "rail 3"), "%s", fabrt_error());
	assert_status(register_on((uint32_t[]){1, 0, 1}, 3), -EINVAL);
	cr_assert(strstr(fabrt_error(), "twice"), "%s", fabrt_error());
	assert_status(register_on((uint32_t[]){0, 256}, 2), -EINVAL);
	assert_status(register_on((uint32_t[]){UINT32_MAX}, 1), -EINVAL);
	assert_status(register_on(endless, LENGTH(endless)), -EINVAL);
	assert_status(register_on(NULL, 1), -EINVAL);

	assert_ok(register_on(NULL, 0));
	assert_ok(register_on((uint32_t[]){2, 0, 1}, 3));
	move_between(LIST(2), LIST(0));
	assert_at_least(rail_counter(2, "tx_bytes"), LARGE);
}

/* A NIC reaches only the NICs of its own network. With one host number the addresses show which
 * those are, and with two numbers the pairs must be tried. */
static void assert_crossed_nics_stripe(unsigned target_host)
{
	struct target *target;

	use_profile("verbs");
	remote_nic = nics_new(3);
	set_knob("STRICT_NETWORKS", 312);
	set_knob("STRICT_HOST", target_host);
	target = target_spawn("127.0.0.1:0", on_profile(""));
	local_nic = nics_new(3);
	set_knob("STRICT_NETWORKS", 123);
	set_knob("STRICT_HOST", 1);
	pair_form(runtime_open(on_profile("")), target);
	pair.peer = connect_now(pair.rt, pair.target->address);
	warm_up();
	traffic_run(traffic_new());
	for (unsigned nic = 0; nic < 3; nic++)
		assert_at_least(local_nic[nic].writes, 1);
	assert_at_least(total(remote_nic, writes), 1);
	assert_uneventful();
}

Scenario(lists, verbs_nics_in_another_order_pair_by_subnet)
{
	assert_crossed_nics_stripe(1);
}

Scenario(lists, verbs_nics_in_another_order_pair_by_trying)
{
	assert_crossed_nics_stripe(2);
}
