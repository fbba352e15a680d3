#include "host.h"

#include <unistd.h>

#define NO_LIVENESS_TIMER "peer_timeout_ms=3600000 spin_us=0"

const struct host *host;

static bool time_is_up;

void host_start(const struct host *chosen)
{
	struct outcome *connected = outcome_new();

	alarm(WAIT_TIMEOUT_MS / 1000);
	host = chosen;
	host->open();
	pair_prepare(NO_LIVENESS_TIMER, NO_LIVENESS_TIMER);
	host->attach(pair.rt);
	assert_ok(fabrt_connect(pair.rt, pair.target->address, &pair.peer, &connected->op));
	assert_ok(host_await(connected));
}

void host_finish(void)
{
	host->detach();
	host->close();
}

int host_await(const struct outcome *outcome)
{
	while (outcome->calls == 0)
		host->iterate();
	return outcome->result.status;
}

static void end_run(void)
{
	time_is_up = true;
}

unsigned host_run_for_ms(unsigned duration_ms)
{
	unsigned iterations = 0;

	time_is_up = false;
	host->after(duration_ms, end_run);
	for (; !time_is_up; iterations++)
		host->iterate();
	return iterations;
}

void assert_host_echoes(void)
{
	struct outcome *echoed = start_call(METHOD_ECHO, "ping", 4);

	assert_ok(host_await(echoed));
	assert_equal(echoed->result.len, 4);
	assert_bytes(echoed->result.data, "ping", 4);
}
