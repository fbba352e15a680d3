/* fabrt topo, on the machines beside this file. */
#include "program.h"

#include <criterion/criterion.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static struct program topo;

static void go_to_machines(void)
{
	cr_assert_eq(chdir(MACHINES), 0);
	unsetenv("HWLOC_XMLFILE");
}

TestSuite(topo, .init = go_to_machines);

static void assert_shows(const char *arguments, const char *wanted)
{
	program_run(&topo, "TOOL topo %s", arguments);
	assert_succeeded(&topo);
	cr_assert_str_eq(topo.out, wanted, "'%s' gives\n%sand not\n%s", arguments, topo.out,
			 wanted);
}

static void pretend_host(const char *xml_file, const char *nic_count, const char *addresses)
{
	setenv("HWLOC_XMLFILE", xml_file, 1);
	setenv("STRICT_PROFILE", "efa", 1);
	setenv("STRICT_NICS", nic_count, 1);
	setenv("STRICT_PCI", addresses, 1);
	unsetenv("FABRT_PROVIDER");
}

Test(topo, is_listed_and_has_help)
{
	program_run(&topo, "TOOL --help");
	assert_printed(&topo, "topo");
	program_run(&topo, "TOOL topo --help");
	assert_succeeded(&topo);
	assert_printed(&topo, "--xml FILE");
}

Test(topo, assigns_the_nics_of_a_switch_to_its_gaudis)
{
	assert_shows("--xml gaudi.xml --nics 11:02.0,11:03.0,a1:01.0,a2:01.0 --tsv",
		     "0000:11:00.0\t0000:11:02.0\n"
		     "0000:11:01.0\t0000:11:03.0\n"
		     "0000:a1:00.0\t0000:a1:01.0\n"
		     "0000:a2:00.0\t0000:a2:01.0\n");
}

Test(topo, shares_a_neighbours_nic_before_it_crosses_a_socket)
{
	assert_shows("--xml gaudi.xml --nics 11:02.0,a1:01.0 --tsv",
		     "0000:11:00.0\t0000:11:02.0\n"
		     "0000:11:01.0\t0000:11:02.0\n"
		     "0000:a1:00.0\t0000:a1:01.0\n"
		     "0000:a2:00.0\t0000:a1:01.0\n");
}

Test(topo, gives_a_bond_to_every_accelerator)
{
	assert_shows("--xml bond.xml --nics 0000:80:01.0",
		     "0000:10:00.0  Gaudi [1da3:1020]  node 0\n"
		     "`-- 0000:80:01.0  mlx5_bond_0  node 1  rail 0\n"
		     "0000:80:00.0  Gaudi [1da3:1020]  node 1\n"
		     "`-- 0000:80:01.0  mlx5_bond_0  node 1  rail 0\n");
}

/* It also has two console chips and an NVSwitch, which get no line, and a GPU of the VGA class. */
Test(topo, assigns_uneven_pools)
{
	assert_shows("--xml uneven.xml --tsv "
		     "--nics 1:00:05.0,1:00:04.0,20:00.0,10:02.2,10:02.1,10:02.0",
		     "0000:00:04.0\t0000:20:00.0\n"
		     "0000:10:00.0\t0000:10:02.0,0000:10:02.1\n"
		     "0000:10:01.0\t0000:10:02.2\n"
		     "0001:00:00.0\t0001:00:04.0,0001:00:05.0\n"
		     "0001:00:01.0\t0001:00:04.0,0001:00:05.0\n"
		     "0001:00:02.0\t0001:00:04.0,0001:00:05.0\n");
}

Test(topo, draws_models_and_nodes_by_their_numbers)
{
	program_run(&topo, "TOOL topo --xml uneven.xml --nics 10:02.0,1:00:04.0,1:00:05.0");
	assert_succeeded(&topo);
	assert_printed(&topo, "0000:10:00.0  NVIDIA H100  node 0\n");
	assert_printed(&topo, "0001:00:02.0  AMD [1002:7408]  node 8\n"
			      "|-- 0001:00:04.0  node 8  rail 1\n"
			      "`-- 0001:00:05.0  node 8  rail 2\n");
}

Test(topo, takes_upper_case_spaces_and_short_addresses)
{
	program_run(&topo, "TOOL topo --xml gaudi.xml --tsv --nics '00000000:A1:01.0, A2:1.0 '");
	assert_succeeded(&topo);
	assert_printed(&topo, "0000:a1:00.0\t0000:a1:01.0\n0000:a2:00.0\t0000:a2:01.0\n");
}

Test(topo, draws_this_host_with_the_nics_of_its_provider)
{
	pretend_host("gaudi.xml", "3", "0000:a1:01.0,0000:11:02.0,0000:b0:02.0");
	assert_shows("-o 'provider=efa rails=4'", "0000:11:00.0  Gaudi [1da3:1020]  node 0\n"
						  "`-- 0000:11:02.0  rdmap1  node 0  rail 1\n"
						  "0000:11:01.0  Gaudi [1da3:1020]  node 0\n"
						  "`-- 0000:11:02.0  rdmap1  node 0  rail 1\n"
						  "0000:a1:00.0  Gaudi [1da3:1020]  node 1\n"
						  "`-- 0000:a1:01.0  rdmap0  node 1  rails 0,3\n"
						  "0000:a2:00.0  Gaudi [1da3:1020]  node 1\n"
						  "`-- 0000:a1:01.0  rdmap0  node 1  rails 0,3\n"
						  "Host memory only\n"
						  "`-- 0000:b0:02.0  rdmap2  node 1  rail 2\n");
}

Test(topo, gives_all_nics_to_each_when_one_has_no_address)
{
	pretend_host("bond.xml", "2", "0000:80:01.0");
	assert_shows("-o provider=efa --tsv", "0000:10:00.0\trdmap1,0000:80:01.0\n"
					      "0000:80:00.0\trdmap1,0000:80:01.0\n");
}

Test(topo, says_when_the_provider_has_no_nics_of_its_own)
{
	program_run(&topo, "TOOL topo");
	assert_succeeded(&topo);
	assert_printed(&topo, "No NICs of its own");
	program_run(&topo, "TOOL topo -o nics=lo");
	assert_succeeded(&topo);
	assert_printed(&topo, "`-- (not on PCI)  lo  rail 0\n");
}

/* Returns a name for the first part of a machine's file, by which a child can open it. */
static const char *part_of(const char *xml_file, size_t len)
{
	static char text[8192], name[32];
	int from = open(xml_file, O_RDONLY), to = memfd_create("machine", 0);

	cr_assert_eq(read(from, text, len), (ssize_t)len);
	cr_assert_eq(write(to, text, len), (ssize_t)len);
	close(from);
	snprintf(name, sizeof name, "/proc/self/fd/%d", to);
	return name;
}

Test(topo, says_when_there_are_no_accelerators)
{
	setenv("HWLOC_SYNTHETIC", "package:1 pu:1", 1);
	assert_shows("-o nics=lo", "No accelerators.\n"
				   "Host memory only\n"
				   "`-- (not on PCI)  lo  rail 0\n");
	assert_shows("--tsv", "");
}

Test(topo, refuses_a_truncated_file)
{
	static const size_t lengths[] = {0, 20, 90, 110, 700, 1500};

	setenv("LSAN_OPTIONS", "suppressions=../hwloc.supp:print_suppressions=0", 1);
	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		program_run(&topo, "TOOL topo --xml %s --nics 11:02.0",
			    part_of("gaudi.xml", lengths[i]));
		assert_failed(&topo, 1, "is not an XML topology");
		cr_assert_str_empty(topo.out);
	}
}

Test(topo, does_not_take_this_host_for_a_missing_file_in_the_environment)
{
	setenv("HWLOC_XMLFILE", "absent.xml", 1);
	program_run(&topo, "TOOL topo");
	assert_failed(&topo, 1, "cannot read the topology in 'absent.xml'");
}

Test(topo, says_what_is_wrong_with_its_input)
{
	static const struct {
		const char *arguments;
		int status;
		const char *complaint;
	} cases[] = {
		{"--xml absent.xml --nics 11:02.0", 1, "'absent.xml': No such file"},
		{"--xml ../meson.build --nics 11:02.0", 1, "is not an XML topology"},
		{"--xml . --nics 11:02.0", 1, "is not an XML topology"},
		{"--xml gaudi.xml --nics mlx5_0", 1, "'mlx5_0' is not a PCI address"},
		{"--xml gaudi.xml --nics 11:02", 1, "'11:02' is not a PCI address"},
		{"--xml gaudi.xml --nics 11:02.8", 1, "'11:02.8' is not a PCI address"},
		{"--xml gaudi.xml --nics 111:02.0", 1, "'111:02.0' is not a PCI address"},
		{"--xml gaudi.xml --nics 11:02.0,", 1, "'' is not a PCI address"},
		{"--xml gaudi.xml --nics ''", 1, "'' is not a PCI address"},
		{"--xml gaudi.xml --nics a1:01.0,0000:A1:01.0", 1, "0000:a1:01.0 is named twice"},
		{"--xml gaudi.xml --nics 11:02.0,11:04.0", 1, "no PCI device 0000:11:04.0"},
		{"--xml gaudi.xml --nics 10000:11:02.0", 1, "no PCI device 10000:11:02.0"},
		{"--xml gaudi.xml --nics 11:00.0", 1, "0000:11:00.0 is an accelerator"},
		{"-o no_such_key=1", 1, "no_such_key"},
		{"--xml gaudi.xml", 2, "--xml needs --nics"},
		{"--nics 11:02.0", 2, "--nics goes with --xml"},
		{"--xml gaudi.xml --nics 11:02.0 -o rails=2", 2, "does not go with --xml"},
		{"--xml", 2, "--xml needs a value"},
		{"--json", 2, "unknown option '--json'"},
		{"gaudi.xml", 2, "unexpected argument 'gaudi.xml'"},
		{"-- gaudi.xml", 2, "unexpected argument 'gaudi.xml'"},
	};
	static struct program runs[COUNT_OF(cases)];

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		program_start(&runs[i], "TOOL topo %s", cases[i].arguments);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		program_wait(&runs[i]);
		assert_failed(&runs[i], cases[i].status, cases[i].complaint);
		cr_assert_str_empty(runs[i].out);
	}
}
