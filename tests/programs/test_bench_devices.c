/* fabrt bench on what this host lacks: the stand-ins for accelerators, and the strict provider. */
#include "../strict/strict.h"
#include "json.h"
#include "program.h"
#include "standins.h"

#include <criterion/criterion.h>
#include <rdma/fabric.h>

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define BENCH "TOOL bench --no-pin --warmup 5ms "

static struct program server;
static struct program bench;

static void use_strict_efa(void)
{
	setenv("STRICT_PROFILE", "efa", 1);
	setenv("FABRT_PROVIDER", "efa", 1);
}

static void assert_moves_all_on(const char *memory)
{
	static const char *const workloads[] = {"write", "notify", "read", "pages"};
	const char *line = bench.out;

	program_run(&bench, BENCH "--memory %s --json -s 100003 -p 3 -w 3 -n 10", memory);
	assert_succeeded(&bench);
	for (size_t i = 0; i < COUNT_OF(workloads); i++, line = json_check_line(line)) {
		char start[64], kind[64];

		snprintf(start, sizeof start, "{\"workload\":\"%s\",", workloads[i]);
		snprintf(kind, sizeof kind, ",\"memory\":\"%s\",", memory);
		cr_assert(!strncmp(line, start, strlen(start)), "%s", line);
		cr_assert(memmem(line, strcspn(line, "\n"), kind, strlen(kind)), "%s", line);
		cr_assert_eq(json_number(line, "operations"), 10);
	}
	cr_assert_str_empty(line);
}

Test(bench_devices, moves_cuda_memory)
{
	use_standins();
	assert_moves_all_on("cuda");
}

Test(bench_devices, moves_gaudi_memory)
{
	use_standins();
	assert_moves_all_on("gaudi");
}

Test(bench_devices, moves_device_memory_over_rdma)
{
	use_standins();
	use_strict_efa();
	assert_moves_all_on("cuda");
	assert_moves_all_on("gaudi");
}

Test(bench_devices, takes_empty_operations_and_fewer_than_the_window)
{
	use_standins();
	program_run(&bench, BENCH "write notify read --memory cuda --size 0 --count 5");
	assert_succeeded(&bench);
	program_run(&bench, BENCH "write read --memory cuda --device 1 -s 100 -w 8 -n 2");
	assert_succeeded(&bench);
	assert_printed(&bench, "\nread ");
}

Test(bench_devices, has_its_server_load_the_driver_that_a_client_needs)
{
	use_standins();
	program_start(&server, "TOOL bench --listen 127.0.0.1:0 --device 1");
	int port = program_port(&server);

	program_run(&bench, BENCH "read --memory cuda --connect 127.0.0.1:%d -w 2 -n 4", port);
	assert_succeeded(&bench);
	program_run(&bench, BENCH "read --memory gaudi --connect 127.0.0.1:%d -w 2 -n 4", port);
	assert_failed(&bench, 1, "the server says: Gaudi module 1 is not there");
	program_stop(&server, SIGINT);
}

Test(bench_devices, names_a_device_that_is_not_there)
{
	use_standins();
	program_run(&bench, BENCH "write --memory cuda --device 2");
	assert_failed(&bench, 1, "there is no CUDA device 2: this host has 2");
}

static void assert_misses(const char *memory, const char *library)
{
	if (dlopen(library, RTLD_LAZY))
		cr_skip_test("%s is installed", library);
	program_run(&bench, BENCH "write --memory %s", memory);
	assert_failed(&bench, 1, library);
	cr_assert_str_empty(bench.out);
}

Test(bench_devices, info_lists_the_devices_and_what_their_drivers_stage)
{
	struct program info = {0};

	use_standins();
	program_run(&info, "TOOL info");
	assert_succeeded(&info);
	assert_printed(&info, "  cuda:1             usable, at 0000:9b:00.0\n"
			      "      device memory     native, but managed memory is staged\n");
	program_run(&info, "TOOL info --json");
	flatten_output(&info);
	assert_field(&info, "devices.cuda:0.pci=\"0000:1a:00.0\"");
	assert_field(&info, "devices.cuda:0.native_devices=true");
	assert_field(&info, "devices.gaudi.why_staged=\"all memory is staged if SynapseAI");
}

Test(bench_devices, names_a_missing_cuda_driver)
{
	assert_misses("cuda", "libcuda.so.1");
}

Test(bench_devices, names_a_missing_gaudi_driver)
{
	assert_misses("gaudi", "libSynapse.so");
}

Test(bench_devices, notices_data_that_did_not_arrive)
{
	/* Operations 0 to 3 come before the timed part, and 8 to 11 after it. */
	static const struct {
		const char *workload;
		const char *at;
	} cases[] = {{"write", "2"}, {"write", "6"}, {"read", "5"}, {"pages -p 3", "10"}};

	use_standins();
	setenv("SABOTAGE", "lose", 1);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		setenv("SABOTAGE_AT", cases[i].at, 1);
		program_run(&bench,
			    "SABOTAGED_TOOL bench --no-pin --warmup 0 --memory cuda -s 100 -w 4 -n "
			    "4 %s",
			    cases[i].workload);
		assert_failed(&bench, 1, "the two ends differ");
	}
}

struct writes {
	uint64_t all, with_bit_60;
};

static struct writes count_writes(const char *option)
{
	struct writes writes = {0};
	char path[32];

	snprintf(path, sizeof path, "/proc/self/fd/%d", memfd_create("board", 0));
	struct strict_board *board = strict_board_map(path);
	cr_assert_not_null(board);
	setenv("STRICT_BOARD", path, 1);
	program_run(&bench, BENCH "write pages -s 8K -p 4 -w 4 -n 20%s", option);
	assert_succeeded(&bench);
	for (size_t i = 0; i < STRICT_MAX_NICS; i++) {
		writes.all += board->nics[i].writes;
		writes.with_bit_60 += board->nics[i].bit_60_writes;
	}
	strict_board_unmap(board);
	cr_assert_geq(writes.all, 40);
	return writes;
}

Test(bench_high_pps, sets_bit_60_on_efa_only_where_libfabric_gives_it_that_meaning)
{
	use_strict_efa();
	struct writes writes = count_writes(" --high-pps");

	cr_assert_eq(writes.with_bit_60, fi_version() >= FI_VERSION(2, 6) ? writes.all : 0);
	cr_assert_eq(count_writes("").with_bit_60, 0);
}

Test(bench_high_pps, is_accepted_for_every_workload_on_tcp)
{
	program_run(&bench, BENCH "--high-pps -s 8 -w 4 -n 20");
	assert_succeeded(&bench);
	assert_printed(&bench, "\ncall ");
	assert_printed(&bench, "\npages ");
}
