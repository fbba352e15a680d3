#include "client.h"

#include "../clock.h"
#include "window.h"
#include "workload.h"

enum {
	FIRST_SEED = 1,
	TIMED_SEED = 2,
	LAST_SEED = 3,
};

struct client {
	const struct options *options;
	struct session session;
	struct window *window;
	struct latency latency;
};

static bool check_tally(struct client *client, struct tally *tally)
{
	return session_tally(&client->session, tally) &&
	       workload_check_tally(&client->session, window_submitted(client->window), tally);
}

static bool check_memory(struct client *client)
{
	return !plan_copies_memory(&client->session.plan) || session_compare(&client->session);
}

/* Moves one window of new data, untimed, and compares every byte of it. */
static bool check_every_byte(struct client *client, uint64_t seed)
{
	const struct plan *plan = &client->session.plan;
	/* Messages are compared with the server's copy; memory has to differ until it is copied. */
	uint64_t their_seed = plan_sends_messages(plan) ? seed : ~seed;
	struct tally tally;

	if (plan->workload != WORKLOAD_ATOMIC && !session_fill(&client->session, seed, their_seed))
		return false;
	return window_run_compared(client->window) && check_tally(client, &tally) &&
	       check_memory(client);
}

static bool warm_up(struct client *client)
{
	uint64_t microseconds = client->options->warmup_us;

	return microseconds == 0 || window_run_for(client->window, microseconds);
}

/* Operations that are few, large or barely batched take far longer than reading the clock, and a
 * sample of them would be too small for a 99th percentile. */
static bool can_time_every_operation(const struct client *client)
{
	const struct plan *plan = &client->session.plan;
	uint64_t count = client->options->count;

	return plan->window < 8 || plan_operation_bytes(plan) >= 16384 ||
	       (count > 0 && count <= 10000);
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static bool run_timed(struct client *client, struct measurement *measured)
{
	const struct options *options = client->options;
	uint64_t first = window_submitted(client->window);

	window_record(client->window, &client->latency, can_time_every_operation(client));
	uint64_t started_cpu = cpu_ns();
	uint64_t started = now_ns();
	bool ran = options->count ? window_run_count(client->window, options->count)
				  : window_run_for(client->window, options->duration_us);
	uint64_t elapsed = now_ns() - started;
	uint64_t used_cpu = cpu_ns() - started_cpu;
	window_record(client->window, NULL, false);

	*measured = (struct measurement){
		.operations = window_submitted(client->window) - first,
		.seconds = (double)elapsed / 1e9,
		.p50_us = (double)latency_percentile(&client->latency, 50) / 1e3,
		.p99_us = (double)latency_percentile(&client->latency, 99) / 1e3,
		.latency_samples = client->latency.samples,
		.client_cpu_percent = percent(used_cpu, elapsed),
	};
	return ran;
}

static bool measure(struct client *client, struct measurement *measured)
{
	const struct plan *plan = &client->session.plan;
	struct tally before;
	struct tally after;

	/* Without stamps, the timed operations would only copy what is there already. */
	if (!plan_is_on_host(plan) &&
	    !session_fill(&client->session, TIMED_SEED, ~(uint64_t)TIMED_SEED))
		return false;
	if (!check_tally(client, &before) || !run_timed(client, measured) ||
	    !check_tally(client, &after))
		return false;
	measured->server_cpu_percent =
		percent(after.cpu_ns - before.cpu_ns, after.clock_ns - before.clock_ns);
	bool copied_every_slot = measured->operations >= plan->window;
	return plan_is_on_host(plan) || copied_every_slot ? check_memory(client) : true;
}

bool client_measure(const struct options *options, const char *address, const struct plan *plan,
		    struct measurement *measured)
{
	struct client client = {.options = options};

	if (session_open(&client.session, plan, options->settings, address))
		client.window = window_open(&client.session);
	bool correct = client.window && check_every_byte(&client, FIRST_SEED) && warm_up(&client) &&
		       measure(&client, measured) && check_every_byte(&client, LAST_SEED);
	session_close(&client.session);
	window_close(client.window);
	return correct;
}
