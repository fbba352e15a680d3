#include "bench.h"

#include "../cli.h"
#include "client.h"
#include "local.h"
#include "memory.h"
#include "options.h"
#include "report.h"
#include "server.h"

#include <stdio.h>
#include <stdlib.h>

static bool measure_all(const struct options *options, const char *address)
{
	if (!memory_open(options->memory, options->device))
		return complain("%s", memory_error());
	for (size_t i = 0; i < options->plan_count; i++) {
		const struct plan *plan = &options->plans[i];
		struct measurement measured;

		if (!client_measure(options, address, plan, &measured))
			return false;
		if (options->json) {
			report_json(plan, &measured);
		} else {
			if (i == 0)
				report_heading();
			report_row(plan, &measured);
		}
		fflush(stdout);
	}
	return true;
}

static bool measure_on_this_host(const struct options *options)
{
	struct local_server server;

	if (!local_server_start(&server, options))
		return false;
	bool measured = measure_all(options, server.address);
	return local_server_stop(&server) && measured;
}

static void print_port(void *arg, int port)
{
	(void)arg;
	printf("listening on port %d\n", port);
	fflush(stdout);
}

static bool run(const struct options *options)
{
	if (options->listen)
		return server_run(options, options->listen, print_port, NULL);
	if (options->connect)
		return measure_all(options, options->connect);
	return measure_on_this_host(options);
}

int bench_main(int argc, char **argv)
{
	struct options options;

	if (!options_parse(&options, argc, argv)) {
		fputs("Try 'fabrt bench --help'.\n", stderr);
		return EXIT_USAGE;
	}
	if (options.help) {
		options_print_help();
		return EXIT_SUCCESS;
	}
	bool ran = run(&options);
	memory_close_all();
	return ran ? EXIT_SUCCESS : EXIT_FAILURE;
}
