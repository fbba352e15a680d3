/* The command line, which all the services parse alike. */
#include "steps.h"

#include <criterion/criterion.h>

#include <signal.h>

static struct program program;

Test(usage, help_gives_each_option_with_its_default)
{
	program_run(&program, "KVCACHE_DECODE --layers 3 --help");
	assert_succeeded(&program);
	assert_printed(&program, "Usage: kvcache-decode [OPTION...] HOST:PORT\n");
	assert_printed(&program, "Layers of the model (default: 8)\n");
}

Test(usage, says_what_is_wrong_and_points_to_the_help)
{
	static const char *const mistakes[][2] = {
		{"LOCKS_SERVER", "expected HOST:PORT"},
		{"LOCKS_SERVER 127.0.0.1:0 more", "expected HOST:PORT"},
		{"LOCKS_SERVER 127.0.0.1:0 --fast", "no option --fast"},
		{"LOCKS_SERVER 127.0.0.1:0 --drain-seconds", "from 0 to 86400"},
		{"LOCKS_SERVER 127.0.0.1:0 --drain-seconds -1", "from 0 to 86400"},
		{"LOCKS_SERVER 127.0.0.1:0 --drain-seconds 5s", "from 0 to 86400"},
		{"LOCKS_SERVER 127.0.0.1:0 --drain-seconds 86401", "from 0 to 86400"},
		{"LOCKS_CLIENT 127.0.0.1:0 steal jobs", "no command 'steal'"},
		{"KVCACHE_DECODE 127.0.0.1:0 --page-size 100", "multiple of 8"},
	};

	for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
		program_run(&program, "%s", mistakes[i][0]);
		assert_failed(&program, 2, mistakes[i][1]);
		assert_failed(&program, 2, "--help");
	}
}

Test(usage, a_client_names_the_server_to_start)
{
	program_run(&program, "KVCACHE_PREFILL 127.0.0.1:%d", refusing_port());
	assert_failed(&program, 1, "Start kvcache-decode");
}

Test(usage, a_client_notices_the_wrong_service)
{
	static struct program server;

	program_start(&server, "LOCKS_SERVER 127.0.0.1:0");
	program_run(&program, "KVCACHE_PREFILL 127.0.0.1:%d", program_port(&server));
	assert_failed(&program, 1, "another service");
	program_stop(&server, SIGINT);
}
