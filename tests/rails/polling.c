/* How often the loop polls a rail that has no wait fd. */
#include "rails.h"

enum {
	STEP_MS = 500,
	/* An interval that doubles from 50 us gives 14 polls in a step, and later none. */
	MAX_IDLE_POLLS = 40,
	/* At that rate, this many polls would take longer than a scenario may wait. */
	MANY_POLLS = 2000,
};

static void open_polled_pair(const char *settings)
{
	const char *patient = "peer_timeout_ms=120000";

	use_profile("efa");
	set_knob("STRICT_EAGAIN", 0);
	rig_prepare(1, text_new("%s spin_us=0 max_poll_us=1000000 %s", patient, settings), 1,
		    patient);
	pair.peer = connect_now(pair.rt, pair.target->address);
	assert_echoes(pair.rt, pair.peer);
}

static uint64_t polls_in_a_step(void)
{
	uint64_t before = local_nic->cq_reads;

	assert_at_least(fabrt_step(pair.rt, STEP_MS) + 1, 1);
	return local_nic->cq_reads - before;
}

Scenario(polling, the_interval_stays_short_while_a_call_is_outstanding)
{
	uint64_t deadline_ms;
	struct outcome *held;

	open_polled_pair("");
	held = start_call(METHOD_HOLD, "12345678", 8);
	deadline_ms = now_ms() + WAIT_TIMEOUT_MS;
	for (uint64_t polls = 0; polls < MANY_POLLS; polls += polls_in_a_step())
		assert_at_most(now_ms(), deadline_ms);
	command(METHOD_RELEASE, NULL, 0);
	assert_ends(held, 0);
}

Scenario(polling, the_interval_is_min_poll_us_while_a_call_is_outstanding)
{
	struct outcome *held;

	open_polled_pair("min_poll_us=50000");
	held = start_call(METHOD_HOLD, "12345678", 8);
	assert_ok(flush_now());
	assert_at_most(polls_in_a_step(), MAX_IDLE_POLLS);
	command(METHOD_RELEASE, NULL, 0);
	assert_ends(held, 0);
}

Scenario(polling, the_interval_grows_to_max_poll_us_while_only_a_timer_is_outstanding)
{
	struct outcome *timer = outcome_new();

	open_polled_pair("");
	registered_pattern(PAGE, 1);
	assert_ok(fabrt_after(pair.rt, UINT64_C(600000000), &timer->op));
	turn_for_ms(QUIET_MS);
	assert_at_most(polls_in_a_step(), MAX_IDLE_POLLS);
	assert_ok(fabrt_cancel(pair.rt, timer->ticket));
	assert_ends(timer, -ECANCELED);
}
