/* Which rails carry a region of host memory. The memory is on this host's node 0, and the machine's
 * XML file says which NICs that node has. */
#include "harness.h"

#include <linux/mempolicy.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NODE_0_NICS "0000:11:02.0,0000:11:03.0"

enum {
	RAILS = 4,
	ALL_RAILS = (1 << RAILS) - 1,
	WRITES = 8,
};

static void open_on(const char *xml_file, const char *addresses)
{
	unsigned long node_0 = 1;

	if (syscall(SYS_set_mempolicy, MPOL_BIND, &node_0, 2UL) < 0)
		cr_skip_test("memory policies are forbidden here");
	setenv("HWLOC_XMLFILE", xml_file, 1);
	setenv("STRICT_PROFILE", "efa", 1);
	setenv("STRICT_NICS", "4", 1);
	setenv("STRICT_PCI", addresses, 1);
	setenv("FABRT_PROVIDER", "efa", 1);
	pair_open();
}

static uint64_t rail_counter(unsigned rail, const char *name)
{
	return counter(pair.rt, text_new("rail.%u.%s", rail, name));
}

/* A bit for each rail that takes part in writing it. */
static unsigned rails_that_write(const uint8_t *from)
{
	uint64_t posts[RAILS], bytes[RAILS];
	unsigned busy = 0;

	for (unsigned i = 0; i < RAILS; i++) {
		posts[i] = rail_counter(i, "posts");
		bytes[i] = rail_counter(i, "tx_bytes");
	}
	for (unsigned i = 0; i < WRITES; i++)
		assert_ok(write_now(from, LARGE, pair.key, 0));
	assert_bytes(pair.target_memory, from, LARGE);
	for (unsigned i = 0; i < RAILS; i++) {
		if (rail_counter(i, "tx_bytes") - bytes[i] < 64 * KIB)
			continue;
		assert_at_least(rail_counter(i, "posts") - posts[i], WRITES / RAILS);
		busy |= 1U << i;
	}
	return busy;
}

static unsigned rails_of_a_new_region(void)
{
	uint8_t *from = pattern_new(LARGE, 1);

	register_local(from, LARGE, 0);
	return rails_that_write(from);
}

Scenario(host_memory, uses_the_rails_of_its_node)
{
	open_on(MACHINES "gaudi.xml", "0000:a1:01.0," NODE_0_NICS ",0000:a2:01.0");
	assert_equal(rails_of_a_new_region(), 1 << 1 | 1 << 2);
}

Scenario(host_memory, uses_all_rails_if_its_node_has_no_nic)
{
	open_on(MACHINES "gaudi.xml", "0000:a1:01.0,0000:a2:01.0,0000:b0:02.0,0000:b0:03.0");
	assert_equal(rails_of_a_new_region(), ALL_RAILS);
}

Scenario(host_memory, uses_all_rails_without_a_topology)
{
	open_on(MACHINES "absent.xml", "0000:a1:01.0," NODE_0_NICS ",0000:a2:01.0");
	assert_equal(rails_of_a_new_region(), ALL_RAILS);
}

Scenario(host_memory, keeps_to_a_list_of_its_own)
{
	uint8_t *from = pattern_new(LARGE, 1);
	fabrt_region_t region = {.addr = from, .len = LARGE};
	fabrt_mem_t mem;

	open_on(MACHINES "gaudi.xml", "0000:a1:01.0," NODE_0_NICS ",0000:a2:01.0");
	assert_ok(fabrt_register_on(pair.rt, &region, (uint32_t[]){3}, 1, &mem));
	assert_equal(rails_that_write(from), 1 << 3);
}
