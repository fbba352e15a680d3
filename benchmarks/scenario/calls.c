#include "calls.h"

enum {
	CALLS_PER_CLOCK_READ = 64,
};

struct calls {
	struct client *client;
	uint64_t deadline_ns;
	uint64_t answered;
};

static void on_reply(void *arg, const fabrt_result_t *result)
{
	struct calls *calls = arg;

	must_have_echoed(result, calls->answered++);
	if (calls->answered % CALLS_PER_CLOCK_READ || now_ns() < calls->deadline_ns)
		client_echo(calls->client, calls->answered, on_reply, calls);
	else
		loop_stop(&calls->client->loop);
}

double calls_run(struct client *client, uint64_t duration_ns)
{
	uint64_t started = now_ns();
	struct calls calls = {.client = client, .deadline_ns = started + duration_ns};

	client_echo(client, 0, on_reply, &calls);
	loop_run(&client->loop);
	return per_second(calls.answered, now_ns() - started);
}
