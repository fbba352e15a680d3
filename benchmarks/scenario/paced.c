#include "paced.h"

enum {
	INTERVAL_NS = NS_PER_MS,
};

struct paced {
	struct client *client;
	uint64_t started_ns;
	size_t count;
	size_t submitted;
	size_t answered;
	uint64_t *submitted_ns;
	uint64_t *latencies_ns;
};

static void on_reply(void *arg, const fabrt_result_t *result)
{
	struct paced *paced = arg;
	size_t call = paced->answered++;

	must_have_echoed(result, call);
	paced->latencies_ns[call] = now_ns() - paced->submitted_ns[call];
	if (paced->answered == paced->count)
		loop_stop(&paced->client->loop);
}

static void on_due(void *arg, const fabrt_result_t *result);

static void await_next_turn(struct paced *paced)
{
	fabrt_op_t op = {.done = on_due, .arg = paced};
	uint64_t due = paced->started_ns + (paced->submitted + 1) * INTERVAL_NS;
	uint64_t now = now_ns();

	must(fabrt_after(paced->client->loop.rt, due > now ? (due - now) / NS_PER_US : 0, &op));
}

static void on_due(void *arg, const fabrt_result_t *result)
{
	struct paced *paced = arg;
	size_t call = paced->submitted++;

	must_have_succeeded(result);
	paced->submitted_ns[call] = now_ns();
	client_echo(paced->client, call, on_reply, paced);
	if (paced->submitted < paced->count)
		await_next_turn(paced);
}

struct paced_figures paced_run(struct client *client, uint64_t duration_ns)
{
	struct paced paced = {
		.client = client,
		.count = (duration_ns + INTERVAL_NS - 1) / INTERVAL_NS,
	};
	struct paced_figures figures;

	paced.submitted_ns = allocate(paced.count, sizeof *paced.submitted_ns);
	paced.latencies_ns = allocate(paced.count, sizeof *paced.latencies_ns);
	paced.started_ns = now_ns();
	await_next_turn(&paced);
	loop_run(&client->loop);

	figures.calls_per_second = per_second(paced.count, now_ns() - paced.started_ns);
	figures.p50_ns = percentile(paced.latencies_ns, paced.count, 50);
	figures.p99_ns = percentile(paced.latencies_ns, paced.count, 99);
	return figures;
}
