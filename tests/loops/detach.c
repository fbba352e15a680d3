/* Detaches an adapter at each point where that could go wrong. */
#include "host.h"

static void detach_in_callback(void *outcome, const fabrt_result_t *result)
{
	host->detach();
	outcome_record(outcome, result);
}

static void reattach_in_callback(void *outcome, const fabrt_result_t *result)
{
	host->detach();
	host->attach(result->rt);
	outcome_record(outcome, result);
}

static void await_reply_in(fabrt_done_fn callback)
{
	struct outcome *replied = outcome_new();

	replied->op.done = callback;
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, NULL, 0, &replied->op));
	assert_ok(host_await(replied));
}

AdapterScenario(work_waits_from_a_detach_until_the_next_attach)
{
	struct outcome *posted = outcome_new();

	in_case("detached in a callback");
	await_reply_in(detach_in_callback);
	assert_ok(fabrt_post(pair.rt, outcome_record, posted));
	assert_at_most(host_run_for_ms(10), 20);
	assert_equal(posted->calls, 0);
	host->attach(pair.rt);
	assert_ok(host_await(posted));

	in_case("attached again in the same callback");
	await_reply_in(reattach_in_callback);
	assert_host_echoes();

	in_case("attached again and again, with no iteration between");
	for (int i = 0; i < 3; i++) {
		host->detach();
		host->attach(pair.rt);
	}
	assert_host_echoes();
}

/* The new runtime's fds reuse the numbers of the old runtime's fds. */
static void replace_runtime(void)
{
	host->detach();
	runtime_close(pair.rt);
	pair.rt = runtime_open(NULL);
	host->attach(pair.rt);
}

AdapterScenario(a_host_callback_may_detach_close_and_attach_another_runtime)
{
	struct outcome *held = start_call(METHOD_HOLD, NULL, 0);

	/* The old fd is readable, and is attached after the timer was set. A host that dispatches
	 * in that order therefore has a step pending when the timer fires. */
	host->after(0, replace_runtime);
	host->detach();
	host->attach(pair.rt);
	assert_status(host_await(held), -ECANCELED);

	assert_ok(fabrt_connect(pair.rt, pair.target->address, &pair.peer, NULL));
	assert_host_echoes();
}
