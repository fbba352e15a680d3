/* Measures what `fabrt bench` does not, through the public API. */
#include "calls.h"
#include "paced.h"
#include "vectors.h"

#include <stdio.h>
#include <string.h>

static void measure_calls(struct client *client, uint64_t duration_ns)
{
	calls_run(client, duration_ns / WARMUP_DIVISOR);
	double rate = calls_run(client, duration_ns);
	printf("{\"ops_per_second\":%.3f,\"us_per_call\":%.3f}\n", rate, 1e6 / rate);
}

static void print_paced(struct paced_figures calls, const char *name, double value)
{
	printf("{\"ops_per_second\":%.3f,\"p50_ms\":%.4f,\"p99_ms\":%.4f,\"%s\":%.3f}\n",
	       calls.calls_per_second, (double)calls.p50_ns / NS_PER_MS,
	       (double)calls.p99_ns / NS_PER_MS, name, value);
}

static void measure_paced(struct client *client, uint64_t duration_ns)
{
	struct clocks before;
	struct clocks after;

	paced_run(client, duration_ns / WARMUP_DIVISOR);
	client_ask(client, METHOD_CLOCKS, &before, sizeof before);
	struct paced_figures calls = paced_run(client, duration_ns);
	client_ask(client, METHOD_CLOCKS, &after, sizeof after);
	print_paced(calls, "server_cpu_percent",
		    100.0 * (double)(after.cpu_ns - before.cpu_ns) /
			    (double)(after.wall_ns - before.wall_ns));
}

static void measure_vectors(struct client *client, uint64_t duration_ns)
{
	struct vectors vectors;

	vectors_open(&vectors, client);
	vectors_start(&vectors);
	vectors_finish(&vectors, duration_ns / WARMUP_DIVISOR);
	vectors_start(&vectors);
	struct vector_figures figures = vectors_finish(&vectors, duration_ns);
	vectors_check(&vectors);
	printf("{\"ns_per_segment\":%.3f,\"submit_ms\":%.4f}\n", 1e9 / figures.segments_per_second,
	       (double)figures.median_submit_ns / NS_PER_MS);
}

static void measure_mixed(struct client *client, uint64_t duration_ns)
{
	struct vectors vectors;

	vectors_open(&vectors, client);
	vectors_start(&vectors);
	paced_run(client, duration_ns / WARMUP_DIVISOR);
	struct paced_figures calls = paced_run(client, duration_ns);
	struct vector_figures bulk = vectors_finish(&vectors, 0);
	vectors_check(&vectors);
	print_paced(calls, "mb_per_second",
		    bulk.segments_per_second * (double)vectors.pool.shape.slot_bytes / 1e6);
}

static const struct scenario {
	const char *name;
	void (*measure)(struct client *client, uint64_t duration_ns);
} scenarios[] = {
	{"calls", measure_calls},
	{"paced", measure_paced},
	{"vectors", measure_vectors},
	{"mixed", measure_mixed},
};

static const struct scenario *find_scenario(const char *name)
{
	for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
		if (!strcmp(name, scenarios[i].name))
			return &scenarios[i];
	die("there is no scenario '%s'; see --help", name);
}

int main(int argc, char **argv)
{
	struct options options = options_parse(argc, argv);
	const struct scenario *scenario = find_scenario(options.scenario);
	struct client client;

	client_open(&client, &options);
	scenario->measure(&client, options.duration_ns);
	client_close(&client);
	return 0;
}
