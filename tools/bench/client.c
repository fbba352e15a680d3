#include "client.h"

#include "../clock.h"
#include "paced.h"
#include "window.h"

#include <stdio.h>

enum {
	FIRST_SEED = 1,
	TIMED_SEED = 2,
	LAST_SEED = 3,
};

struct client {
	const struct options *options;
	struct connection connection;
	struct window *window; /* NULL for WORKLOAD_PACED. */
	struct window_timing timing;
	struct paced paced; /* Its rate is 0 if there are no paced calls. */
};

static bool check_stats(struct client *client, struct server_stats *stats)
{
	return connection_get_stats(&client->connection, stats) &&
	       (!client->window || window_check_stats(client->window, stats));
}

static bool check_memory(struct client *client)
{
	return !plan_copies_memory(&client->connection.plan) ||
	       connection_compare(&client->connection);
}

/* Transfers one pass of new data, untimed, and compares every byte of it. */
static bool check_every_byte(struct client *client, uint64_t seed)
{
	const struct plan *plan = &client->connection.plan;
	/* The server compares messages with its own copy of the data. For writes and reads, the two
	 * ends must differ until the data has been transferred. */
	uint64_t remote_seed = plan_sends_messages(plan) ? seed : ~seed;
	struct server_stats stats;

	if (!client->window)
		return true;
	if (plan->workload != WORKLOAD_ATOMIC &&
	    !connection_fill(&client->connection, seed, remote_seed))
		return false;
	return window_run_compared(client->window) && check_stats(client, &stats) &&
	       check_memory(client);
}

/* Reading the clock costs little next to operations that are few, large or barely batched. A
 * sample of such operations would also be too small for a 99th percentile. But an operation on
 * mapped memory has no round trip, and takes about as long as two reads of the clock. */
static bool can_time_every_operation(const struct client *client)
{
	const struct plan *plan = &client->connection.plan;
	uint64_t count = client->options->count;
	bool may_be_mapped = plan->memory == MEMORY_ALLOCATED && !plan_sends_messages(plan);

	return (plan->window < 8 && !may_be_mapped) || plan_operation_bytes(plan) >= 16384 ||
	       (count > 0 && count <= 10000);
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static double percentile_us(const struct latency *latency, unsigned rank)
{
	return (double)latency_percentile(latency, rank) / 1e3;
}

static struct measurement summarize(const struct plan *plan, uint64_t operations,
				    uint64_t elapsed_ns, const struct latency *latency)
{
	return (struct measurement){
		.plan = *plan,
		.operations = operations,
		.seconds = (double)elapsed_ns / 1e9,
		.p50_us = percentile_us(latency, 50),
		.p99_us = percentile_us(latency, 99),
		.latency_samples = latency->samples,
	};
}

/* Runs the paced calls, and keeps the window full for as long as they last. */
static bool run_paced(struct client *client, uint64_t count, uint64_t microseconds)
{
	if (client->window)
		window_start(client->window);
	return paced_run(&client->paced,
			 count ? count : paced_calls_in(&client->paced, microseconds)) &&
	       (!client->window || window_finish(client->window));
}

/* Runs @p count operations or, if that is 0, as many as fit in the time. */
static bool run(struct client *client, uint64_t count, uint64_t microseconds)
{
	if (client->paced.rate)
		return run_paced(client, count, microseconds);
	return count ? window_run_count(client->window, count)
		     : window_run_for(client->window, microseconds);
}

static bool run_timed(struct client *client, struct results *results)
{
	struct window *window = client->window;
	const struct paced *paced = &client->paced;
	uint64_t first = window ? window_submitted(window) : 0;

	if (window)
		window_record(window, &client->timing, can_time_every_operation(client));
	uint64_t started_cpu = cpu_ns();
	uint64_t started = now_ns();
	bool ran = run(client, client->options->count, client->options->duration_us);
	uint64_t elapsed = now_ns() - started;
	uint64_t used_cpu = cpu_ns() - started_cpu;

	*results = (struct results){0};
	if (window) {
		window_record(window, NULL, false);
		results->rows[0] =
			summarize(&client->connection.plan, window_submitted(window) - first,
				  elapsed, &client->timing.completion);
		results->rows[0].submit_p50_us = percentile_us(&client->timing.submit, 50);
		results->count++;
	}
	if (paced->rate)
		results->rows[results->count++] =
			summarize(&default_plans[WORKLOAD_PACED], paced->answered,
				  paced->finished_ns - paced->started_ns, &paced->latency);
	for (size_t i = 0; i < results->count; i++)
		results->rows[i].client_cpu_percent = percent(used_cpu, elapsed);
	return ran;
}

static void note_provider(void *arg, const fabrt_connection_t *used)
{
	struct results *results = arg;

	for (struct measurement *row = results->rows; row < results->rows + results->count; row++) {
		snprintf(row->provider, sizeof row->provider, "%s", used->provider);
		snprintf(row->endpoint, sizeof row->endpoint, "%s", used->endpoint);
	}
}

static bool measure(struct client *client, struct results *results)
{
	const struct plan *plan = &client->connection.plan;
	struct server_stats before;
	struct server_stats after;

	/* Without stamps, a lost operation only shows if the two ends differ beforehand. */
	if (!plan_uses_stamps(plan) &&
	    !connection_fill(&client->connection, TIMED_SEED, ~(uint64_t)TIMED_SEED))
		return false;
	if (!check_stats(client, &before) || !run_timed(client, results) ||
	    !check_stats(client, &after))
		return false;
	if (fabrt_peer_describe(client->connection.loop.rt, client->connection.peer, note_provider,
				results) < 0)
		return connection_fail(&client->connection, "%s", fabrt_error());
	for (size_t i = 0; i < results->count; i++)
		results->rows[i].server_cpu_percent =
			percent(after.cpu_ns - before.cpu_ns, after.clock_ns - before.clock_ns);
	bool copied_all = results->rows[0].operations >= plan_pass_len(plan);
	return plan_uses_stamps(plan) || copied_all ? check_memory(client) : true;
}

bool client_measure(const struct options *options, const char *address, const struct plan *plan,
		    struct results *results)
{
	struct client client = {.options = options};
	bool ready = connection_open(&client.connection, plan, options, address);

	client.paced.connection = &client.connection;
	client.paced.rate = options->call_rate;
	if (plan->workload == WORKLOAD_PACED && !options->call_rate)
		client.paced.rate = DEFAULT_CALL_RATE;
	if (ready && plan->workload != WORKLOAD_PACED) {
		client.window = window_open(&client.connection);
		ready = client.window != NULL;
	}
	bool correct = ready && check_every_byte(&client, FIRST_SEED) &&
		       (options->warmup_us == 0 || run(&client, 0, options->warmup_us)) &&
		       measure(&client, results) && check_every_byte(&client, LAST_SEED);
	connection_close(&client.connection);
	window_close(client.window);
	return correct;
}
