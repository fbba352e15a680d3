/* The choice of rails for an accelerator, and when the topology is read for it. */
#include "mem/nearness.h"

#include <criterion/criterion.h>
#include <sched.h>
#include <stdlib.h>

static struct loop loop;
static struct rail rail_at[MAX_RAILS];
static struct rails rails = {.loop = &loop};
static struct nearness nearness = {.rails = &rails};
static unsigned rebindings;

/* Replaces the C library's function, for hwloc. */
int sched_setaffinity(pid_t pid, size_t cpusetsize, const cpu_set_t *cpuset)
{
	(void)pid, (void)cpusetsize, (void)cpuset;
	rebindings++;
	return 0;
}

static void use_gaudi_machine(void)
{
	setenv("HWLOC_XMLFILE", MACHINES "gaudi.xml", 1);
}

static void free_rails(void)
{
	nearness_close(&nearness);
	free(rails.best);
}

TestSuite(nearness, .init = use_gaudi_machine, .fini = free_rails);

#define put_rails_on(...) put_rails((const char *[]){__VA_ARGS__, NULL})

static void put_rails(const char *const *nics)
{
	rails.best = calloc(1, sizeof *rails.best + MAX_RAILS * sizeof(struct rail *));
	cr_assert_not_null(rails.best);
	for (unsigned i = 0; nics[i]; i++) {
		rail_at[i].pci = pci_parse(nics[i]);
		rails.best->at[rails.best->count++] = &rail_at[i];
	}
}

/* Returns one bit for each rail; 0 stands for all rails. */
static uint64_t rails_near(const char *device)
{
	uint32_t list[MAX_RAILS];
	uint64_t set = 0;
	for (unsigned i = rails_near_device(&nearness, pci_parse(device), list); i > 0; i--)
		set |= UINT64_C(1) << list[i - 1];
	return set;
}

Test(nearness, keeps_the_rails_of_one_nic_together)
{
	put_rails_on("11:03.0", "11:02.0", "11:03.0", "11:02.0");
	cr_assert_eq(rails_near("11:00.0"), 1 << 1 | 1 << 3);
	cr_assert_eq(rails_near("11:01.0"), 1 << 0 | 1 << 2);
	cr_assert_eq(rails_near("a1:00.0"), 1 << 1 | 1 << 3);
	cr_assert_eq(rails_near("a2:00.0"), 1 << 0 | 1 << 2);
}

Test(nearness, reaches_the_last_of_the_most_rails)
{
	const char *nics[MAX_RAILS + 1] = {0};
	for (unsigned i = 0; i < MAX_RAILS; i++)
		nics[i] = i + 1 < MAX_RAILS ? "11:02.0" : "11:03.0";
	put_rails(nics);
	cr_assert_eq(rails_near("11:01.0"), UINT64_C(1) << (MAX_RAILS - 1));
}

Test(nearness, assigns_evenly_to_a_make_that_only_its_driver_knows)
{
	put_rails_on("11:02.0", "b0:02.0", "b0:03.0");
	cr_assert_eq(rails_near("b0:01.0"), 1 << 2);
	cr_assert_eq(rails_near("b0:00.0"), 1 << 1);
}

Test(nearness, gives_all_rails_to_a_device_that_is_not_in_the_tree)
{
	put_rails_on("11:02.0", "11:03.0");
	cr_assert_eq(rails_near("ff:00.0"), 0);
	cr_assert_eq(rails_near("unknown"), 0);
	cr_assert_eq(rails_near("11:00.0"), 1 << 0);
}

Test(nearness, gives_all_rails_if_a_nic_is_not_in_the_tree)
{
	put_rails_on("11:02.0", "11:03.0", "ff:00.0");
	cr_assert_eq(rails_near("11:00.0"), 0);
}

Test(nearness, reads_no_topology_if_a_nic_has_no_address)
{
	put_rails_on("11:02.0", "11:03.0", "unknown");
	cr_assert_eq(rails_near("11:00.0"), 0);
	cr_assert_null(nearness.topology);
}

Test(nearness, reads_no_topology_for_a_bond)
{
	put_rails_on("11:02.0", "11:02.0");
	cr_assert_eq(rails_near("a1:00.0"), 0);
	cr_assert_null(nearness.topology);
}

Test(nearness, reads_the_topology_once)
{
	put_rails_on("11:02.0", "11:03.0");
	cr_assert_eq(rails_near("11:00.0"), 1 << 0);
	setenv("HWLOC_XMLFILE", MACHINES "absent.xml", 1);
	cr_assert_eq(rails_near("11:01.0"), 1 << 1);
}

Test(nearness, does_not_try_again_after_a_failure)
{
	put_rails_on("11:02.0", "11:03.0");
	setenv("HWLOC_XMLFILE", MACHINES "absent.xml", 1);
	cr_assert_eq(rails_near("11:00.0"), 0);
	use_gaudi_machine();
	cr_assert_eq(rails_near("11:00.0"), 0);
}

Test(nearness, reads_this_host_without_moving_the_thread)
{
	unsetenv("HWLOC_XMLFILE");
	rebindings = 0; /* a library that libfabric links has done it already, as it was loaded */
	cr_assert_eq(nearness_load_topology(&nearness), 0);
	cr_assert_eq(rebindings, 0);
}
