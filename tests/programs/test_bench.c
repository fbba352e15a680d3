#include "json.h"
#include "program.h"

#include <criterion/criterion.h>

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* Do not pin, because tests run in parallel. */
#define BENCH "TOOL bench --no-pin --warmup 5ms "

static const char *const workloads[] = {"call",	  "send", "atomic", "write",
					"notify", "read", "pages"};
static struct program server;
static struct program bench;

static size_t count_lines(const char *text)
{
	size_t lines = 0;

	for (; *text; text++)
		lines += *text == '\n';
	return lines;
}

static void assert_close(double actual, double expected)
{
	cr_assert_float_eq(actual, expected, expected / 1000 + 0.001, "%f is not %f", actual,
			   expected);
}

static void assert_consistent(const char *line)
{
	double operations = json_number(line, "operations");
	double rate = operations / json_number(line, "seconds");
	double bytes = json_number(line, "size") * json_number(line, "pages");

	assert_close(json_number(line, "ops_per_second"), rate);
	assert_close(json_number(line, "mb_per_second"), rate * bytes / 1e6);
	cr_assert_gt(json_number(line, "p50_us"), 0);
	cr_assert_geq(json_number(line, "p99_us"), json_number(line, "p50_us"));
	cr_assert_gt(json_number(line, "latency_samples"), 0);
	cr_assert_leq(json_number(line, "latency_samples"), operations);
	cr_assert_gt(json_number(line, "client_cpu_percent"), 0);
	cr_assert_gt(json_number(line, "server_cpu_percent"), 0);
}

static void assert_measured(size_t runs)
{
	assert_succeeded(&bench);
	cr_assert_eq(count_lines(bench.out), runs, "%s", bench.out);
	for (const char *line = bench.out, *next; *line; line = next) {
		next = json_check_line(line);
		assert_consistent(line);
	}
}

Test(tool, lists_its_commands)
{
	program_run(&bench, "TOOL --help");
	assert_succeeded(&bench);
	assert_printed(&bench, "bench");
}

Test(tool, names_a_command_that_it_lacks)
{
	program_run(&bench, "TOOL frobnicate");
	assert_failed(&bench, 2, "unknown command 'frobnicate'");
}

Test(bench, has_help_for_every_workload)
{
	program_run(&bench, "TOOL bench --help");
	assert_succeeded(&bench);
	for (size_t i = 0; i < COUNT_OF(workloads); i++)
		assert_printed(&bench, workloads[i]);
	assert_printed(&bench, "\n  writev ");
	assert_printed(&bench, "\n  readv ");
	assert_printed(&bench, "\n  strided ");
	assert_printed(&bench, "\n  paced ");
}

Test(bench, prints_a_row_for_every_workload)
{
	program_run(&bench, "TOOL bench --window 4 --warmup 5ms --duration 20ms");
	assert_succeeded(&bench);
	assert_printed(&bench, "p99 us");
	cr_assert_eq(count_lines(bench.out), 1 + COUNT_OF(workloads));
	for (size_t i = 0; i < COUNT_OF(workloads); i++) {
		char row[16];

		snprintf(row, sizeof row, "\n%s ", workloads[i]);
		assert_printed(&bench, row);
	}
}

Test(bench, prints_json_for_exactly_what_was_asked)
{
	const char *line = bench.out;

	program_run(&bench, BENCH "--json --size 4 --window 9 --pages 5 --count 2K");
	assert_measured(COUNT_OF(workloads));
	for (size_t i = 0; i < COUNT_OF(workloads); i++, line = json_check_line(line)) {
		char start[32];

		snprintf(start, sizeof start, "{\"workload\":\"%s\",", workloads[i]);
		cr_assert(!strncmp(line, start, strlen(start)), "%s", line);
		cr_assert_eq(json_number(line, "size"), 4);
		cr_assert_eq(json_number(line, "window"), 9);
		cr_assert_eq(json_number(line, "pages"), strcmp(workloads[i], "pages") ? 1 : 5);
		cr_assert_eq(json_number(line, "operations"), 2000);
	}
}

Test(bench, names_the_provider_that_it_measured)
{
	program_run(&bench, BENCH "call -n 10");
	assert_printed(&bench, "  tcp (msg)\n");
	unsetenv("FABRT_PROVIDER");
	program_run(&bench, BENCH "call --json --call-rate 100 -d 20ms");
	assert_measured(2);
	for (const char *line = bench.out; *line; line = json_check_line(line))
		cr_assert(strstr(line, "\"provider\":\"local\",\"endpoint\":\"msg\""), "%s", line);
}

Test(bench, takes_the_forms_that_the_settings_take)
{
	static const struct {
		const char *arguments, *field;
		double value;
	} cases[] = {
		{"-n 1 -s 64KiB", "size", 65536},	{"-n 1 -s '64 Ki'", "size", 65536},
		{"-n 1 -s 64k", "size", 65536},		{"-n 1 -s 64kB", "size", 64000},
		{"-n 1 -s 1.5M", "size", 3 << 19},	{"-n 1.1k", "operations", 1100},
		{"-n 1Ki", "operations", 1024},		{"-n 010", "operations", 10},
		{"paced -d '20 ms'", "operations", 20}, {"paced -d 2e-2", "operations", 20},
		{"paced -d .02s", "operations", 20},
	};
	static struct program runs[COUNT_OF(cases)];

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		program_start(&runs[i], BENCH "--json -w 1 %s call", cases[i].arguments);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		program_wait(&runs[i]);
		assert_succeeded(&runs[i]);
		cr_assert_eq(json_number(runs[i].out, cases[i].field), cases[i].value, "%s: %s",
			     cases[i].arguments, runs[i].out);
	}
}

Test(bench, runs_for_the_duration_and_samples_small_operations)
{
	program_run(&bench, BENCH "call --json --duration 0.05");
	assert_measured(1);
	cr_assert_geq(json_number(bench.out, "seconds"), 0.049);
	cr_assert_lt(json_number(bench.out, "latency_samples"),
		     json_number(bench.out, "operations"));
}

Test(bench, runs_on_allocated_memory)
{
	program_run(&bench, BENCH "atomic write notify read pages writev --json -n 100 -s 8 "
				  "--regions 4 --memory allocated -o provider=local");
	assert_measured(6);
	cr_assert(strstr(bench.out, "\"memory\":\"allocated\""), "%s", bench.out);
}

Test(bench, takes_empty_operations)
{
	program_run(&bench, BENCH "call send write notify read --json --size 0 --count 100");
	assert_measured(5);
}

Test(bench, takes_large_odd_sizes_and_fewer_operations_than_the_window)
{
	program_run(&bench, BENCH "call send write notify read --json -s 1000003 -w 3 -n 2");
	assert_measured(5);
}

Test(bench, compares_memory_of_several_slices)
{
	program_run(&bench, BENCH "write --json --size 20M --window 2 --count 2");
	assert_measured(1);
	cr_assert_eq(json_number(bench.out, "size"), 20 << 20);
}

Test(bench, goes_on_when_the_queue_is_shorter_than_the_window)
{
	program_run(&bench, BENCH "--json -s 8 -w 64 -p 4 -d 10ms --options queue_ops=5");
	assert_measured(COUNT_OF(workloads));
}

Test(bench, transfers_whole_passes_of_a_pool_in_many_regions)
{
	program_run(&bench,
		    BENCH "writev readv --json -s 100 -p 50 --pool 1K --regions 200 -d 20ms");
	assert_measured(2);
	for (const char *line = bench.out; *line; line = json_check_line(line)) {
		cr_assert_eq(json_number(line, "pool"), 1000);
		cr_assert_eq(json_number(line, "regions"), 200);
		cr_assert_eq((long)json_number(line, "operations") % (1000 / 50), 0, "%s", line);
		cr_assert_gt(json_number(line, "submit_p50_us"), 0);
		cr_assert_leq(json_number(line, "submit_p50_us"), json_number(line, "p50_us"));
	}
}

Test(bench, writes_a_strided_request_in_many_regions)
{
	program_run(&bench, BENCH "strided --json -s 100 -p 960 --regions 20 -n 3");
	assert_measured(1);
	cr_assert_eq(json_number(bench.out, "pool"), 960);
	cr_assert_eq(json_number(bench.out, "regions"), 20);
	cr_assert_gt(json_number(bench.out, "submit_p50_us"), 0);
}

Test(bench, compares_a_pool_whose_pages_straddle_slices)
{
	program_run(&bench, BENCH "writev readv --json -s 7000003 -p 1 -w 2 --pool 6 -n 6");
	assert_measured(2);
}

Test(bench, paces_calls)
{
	program_run(&bench, BENCH "paced --json --duration 50ms");
	assert_measured(1);
	cr_assert_eq(json_number(bench.out, "operations"), 50);
	cr_assert_eq(json_number(bench.out, "latency_samples"), 50);
	cr_assert_geq(json_number(bench.out, "seconds"), 0.049);

	program_run(&bench, BENCH "paced --json --call-rate 100 --count 7");
	assert_measured(1);
	cr_assert_eq(json_number(bench.out, "operations"), 7);
	cr_assert_geq(json_number(bench.out, "seconds"), 0.069);
}

Test(bench, paces_calls_beside_a_workload)
{
	const char *line = bench.out;

	program_run(&bench, BENCH "call readv --json -s 4K -p 4 -w 4 --call-rate 200 -d 50ms");
	assert_measured(4);
	for (int run = 0; run < 2; run++) {
		const char *paced = json_check_line(line);

		cr_assert_eq(json_number(line, "size"), 4096);
		cr_assert_geq(json_number(line, "seconds"), json_number(paced, "seconds"));
		cr_assert_eq(json_number(paced, "size"), 8);
		cr_assert_eq(json_number(paced, "operations"), 10);
		line = json_check_line(paced);
	}
}

Test(bench, keeps_idle_peers_connected)
{
	program_run(&bench, BENCH "call --json -n 10 --idle-peers 3 -o max_peers=4");
	assert_measured(1);
	program_run(&bench, BENCH "call --json -n 10 --idle-peers 4 -o max_peers=4");
	assert_failed(&bench, 1, "max_peers");
}

static int count_epoll_fds(pid_t pid)
{
	int count = 0;

	for (int fd = 0; fd < 256; fd++) {
		char path[64];
		char target[64] = "";

		snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
		if (readlink(path, target, sizeof target - 1) > 0)
			count += strstr(target, "eventpoll") != NULL;
	}
	return count;
}

Test(bench, runs_both_ends_inside_epoll)
{
	program_start(&server, "TOOL bench --listen 127.0.0.1:0");
	program_port(&server);
	int without_option = count_epoll_fds(server.pid);
	program_stop(&server, SIGTERM);

	program_start(&server, "TOOL bench --listen 127.0.0.1:0 --epoll");
	int port = program_port(&server);
	cr_assert_gt(count_epoll_fds(server.pid), without_option);
	program_run(&bench,
		    BENCH "call write paced --epoll --connect 127.0.0.1:%d --json -w 2 -d 20ms",
		    port);
	assert_measured(3);
	program_stop(&server, SIGTERM);
}

Test(bench, pins_the_client_to_the_servers_core_on_request)
{
	cpu_set_t allowed;
	cpu_set_t pinned;
	int server_core = 0;

	cr_assert_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
	while (!CPU_ISSET(server_core, &allowed))
		server_core++;
	program_start(&bench, "TOOL bench call --one-core --json -w 1 --warmup 0 -d 20ms");
	await_printed(&bench, "\n");
	/* This works until the process is reaped, even if it has exited. */
	cr_assert_eq(sched_getaffinity(bench.pid, sizeof pinned, &pinned), 0);
	cr_assert_eq(CPU_COUNT(&pinned), 1);
	cr_assert(CPU_ISSET(server_core, &pinned));
	program_wait(&bench);
	assert_measured(1);
}

Test(bench, listens_and_frees_what_each_client_took)
{
	program_start(&server, "TOOL bench --listen 127.0.0.1:0 --max-memory 9M");
	int port = program_port(&server);

	program_run(&bench, BENCH "write --connect 127.0.0.1:%d --size 1M --window 10", port);
	assert_failed(&bench, 1, "the server says: it needs more memory than --max-memory allows");

	/* Two of these fit at once, since the last may still be going down, but not three. */
	program_run(&bench,
		    BENCH
		    "write notify read pages --connect 127.0.0.1:%d --json -s 1M -p 1 -w 4 -n 8",
		    port);
	assert_measured(4);

	/* A pool takes twice its size, and is only freed once all its regions are deregistered. */
	program_run(&bench, BENCH "writev --connect 127.0.0.1:%d -s 1M -p 1 --pool 5", port);
	assert_failed(&bench, 1, "the server says: it needs more memory than --max-memory allows");
	program_run(&bench,
		    BENCH "writev readv writev --connect 127.0.0.1:%d --json -s 1M -p 1 -w 2 "
			  "--regions 2 -n 8",
		    port);
	assert_measured(3);
	program_stop(&server, SIGINT);
}

Test(bench, fails_when_its_server_stops_midway)
{
	program_start(&server, "TOOL bench --listen 127.0.0.1:0");
	/* Once the first run has printed its line, seconds of further runs are still to come. */
	program_start(&bench,
		      BENCH "call write write write write write write write "
			    "--connect 127.0.0.1:%d --json --window 2 --duration 0.5",
		      program_port(&server));
	program_await_line(&bench);
	usleep(200000);
	program_stop(&server, SIGTERM);
	program_wait(&bench);
	assert_failed(&bench, 1, "fabrt: write: ");
}

Test(bench, fails_without_a_server)
{
	program_run(&bench, BENCH "call --connect 127.0.0.1:%d", refusing_port());
	assert_failed(&bench, 1, "is 'fabrt bench --listen' running there?");
	cr_assert_str_empty(bench.out);
}

Test(bench, passes_settings_to_the_library)
{
	program_run(&bench, BENCH "call --options no_such_key=1");
	assert_failed(&bench, 1, "no_such_key");
}

Test(bench, says_what_is_wrong_with_its_arguments)
{
	static const struct {
		const char *arguments;
		const char *complaint;
	} cases[] = {
		{"teleport", "unknown workload 'teleport'"},
		{"call --sizes 8", "unknown option '--sizes'"},
		{"call --size", "--size needs a value"},
		{"call --size -1", "--size takes bytes"},
		{"write --size 17179869184G", "--size takes bytes"},
		{"call --size 0.5", "--size takes bytes"},
		{"call --size 1ms", "--size takes bytes"},
		{"call --count 1.5", "--count takes a whole number"},
		{"call --duration 1M", "--duration takes a time"},
		{"call --duration nan", "--duration takes a time"},
		{"call --size 17M", "at most 16M"},
		{"atomic --size 16", "4 or 8"},
		{"call --window 0", "--window takes a whole number above zero"},
		{"call --duration soon", "--duration takes a time"},
		{"call --count 1 --duration 1", "not both"},
		{"write --size 16000000G --window 1M", "--max-memory"},
		{"atomic --memory cuda", "atomic: it works on host memory only"},
		{"write call --memory gaudi", "call: it works on host memory only"},
		{"write --memory tpu", "--memory takes host, allocated, cuda or gaudi"},
		{"write --memory cuda --device -1", "--device takes a number"},
		{"write --device 0", "--device goes with --memory"},
		{"call --listen 127.0.0.1:0", "the client chooses"},
		{"writev --pages 3 --pool 10", "must both divide --pool"},
		{"readv --pages 5 --pool 10 --regions 3", "must both divide --pool"},
		{"writev -s 1 -p 1K --pool 1M --regions 1M", "--regions must be from 1 to 262144"},
		{"writev --memory cuda", "writev: it works on host memory only"},
		{"pages --regions 2", "are for writev, readv and strided"},
		{"strided --pages 48 --regions 2", "a multiple of 16 times --regions"},
		{"write --call-rate 100 --count 5", "needs --duration"},
		{"paced --call-rate 2M", "--call-rate is at most 1M"},
		{"call --one-core --no-pin", "--one-core does not go with"},
	};
	static struct program runs[COUNT_OF(cases)];

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		program_start(&runs[i], "TOOL bench %s", cases[i].arguments);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		program_wait(&runs[i]);
		assert_failed(&runs[i], 2, cases[i].complaint);
		cr_assert_str_empty(runs[i].out);
	}
}

Test(bench, notices_an_operation_that_is_lost_repeated_or_corrupt)
{
	/* Operations 0 to 3 come before the timed part, and 24 to 27 after it. */
	static const struct {
		const char *workload;
		const char *fault;
		const char *at;
		const char *complaint;
	} cases[] = {
		{"call -s 100", "corrupt", "1", "operation 1 brought wrong data"},
		{"call -s 100", "lose", "10", "operation 10 brought wrong data"},
		{"call -s 100", "repeat", "10", "operation 11 arrived with wrong data"},
		{"send -s 100", "corrupt", "25", "operation 25 arrived with wrong data"},
		{"send -s 100", "lose", "23", "the server counted 23, not 24"},
		{"atomic", "repeat", "10", "operation 10 brought wrong data"},
		{"write -s 100", "corrupt", "2", "the two ends differ"},
		{"write -s 100", "lose", "23", "the two ends differ"},
		{"notify -s 100", "lose", "10", "lost or repeated"},
		{"notify -s 100", "repeat", "23", "lost or repeated"},
		{"read -s 100", "lose", "10", "operation 10 brought wrong data"},
		{"read -s 100", "corrupt", "25", "the two ends differ"},
		{"pages", "lose", "23", "the two ends differ"},
		/* A pass of this pool is 20 vectors, so operations 20 to 39 are the timed ones. */
		{"writev -p 3 --pool 60", "lose", "5", "the two ends differ"},
		{"writev -p 3 --pool 60", "lose", "30", "the two ends differ"},
		{"readv -p 3 --pool 60 --regions 6", "lose", "30", "the two ends differ"},
	};
	static struct program runs[COUNT_OF(cases)];

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		setenv("SABOTAGE", cases[i].fault, 1);
		setenv("SABOTAGE_AT", cases[i].at, 1);
		program_start(&runs[i], "SABOTAGED_TOOL bench --no-pin --warmup 0 -w 4 -n 20 %s",
			      cases[i].workload);
	}
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		program_wait(&runs[i]);
		assert_failed(&runs[i], 1, cases[i].complaint);
		cr_assert_str_empty(runs[i].out);
	}
}
