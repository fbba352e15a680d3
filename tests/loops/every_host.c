/* Scenarios that run in every host loop. */
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "flood.h"
#include "host.h"

enum {
	TICK_MS = 5,
};

HostScenario(timers_keep_time_while_fabrt_is_saturated)
{
	flood_start();
	/* Continue until the replies are to calls that earlier replies have submitted. */
	for (int ticks = 0; ticks < 10 || flood_replies() <= FLOOD_CALLS; ticks++) {
		flood_mark(now_us() + TICK_MS * 1000);
		host_run_for_ms(TICK_MS);
		assert_at_most(flood_replies_past_mark(), FLOOD_MAX_WHILE_DUE);
	}
}

static void *post_later(void *outcome)
{
	usleep(2000); /* By then the host is most likely asleep. */
	fabrt_post(pair.rt, outcome_record, outcome);
	return NULL;
}

static void assert_sleeps(void)
{
	in_case("idle");
	host_run_for_ms(5);
	/* A busy loop would take thousands. */
	assert_at_most(host_run_for_ms(40), 20);
}

static void assert_wakes_for_a_timer(void)
{
	struct outcome *timer = outcome_new();
	uint64_t start_us = now_us();

	in_case("a timer of fabrt's");
	assert_ok(fabrt_after(pair.rt, 5000, &timer->op));
	assert_ok(host_await(timer));
	assert_at_least(now_us() - start_us, 5000);
}

static void assert_wakes_for_a_post(void)
{
	struct outcome *posted = outcome_new();
	pthread_t thread;

	in_case("a post");
	assert_ok(pthread_create(&thread, NULL, post_later, posted));
	assert_ok(host_await(posted));
	assert_ok(pthread_join(thread, NULL));
}

static void assert_wakes_for_a_transfer(void)
{
	uint8_t *data = pattern_new(LARGE, 1);

	in_case("a large write");
	assert_ok(host_await(start_write(data, LARGE, pair.key, 0)));
	assert_bytes(pair.target_memory, data, LARGE);
}

static volatile sig_atomic_t interruptions;

static void count_interruption(int number)
{
	(void)number;
	interruptions++;
}

static void assert_survives_signals(void)
{
	struct sigaction action = {.sa_handler = count_interruption}; /* No SA_RESTART. */
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
	struct timespec period = {.tv_nsec = 1000000};
	timer_t timer;

	in_case("waits that signals interrupt");
	assert_ok(sigaction(SIGUSR1, &action, NULL));
	assert_ok(timer_create(CLOCK_MONOTONIC, &event, &timer));
	assert_ok(timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL));
	while (interruptions < 5) {
		host_run_for_ms(3);
		assert_host_echoes();
	}
	assert_ok(timer_delete(timer));
}

static void assert_wakes_for_a_death(void)
{
	struct outcome *held = start_call(METHOD_HOLD, NULL, 0);

	in_case("the peer's death");
	assert_ok(host_await(start_flush()));
	target_kill(pair.target);
	assert_status(host_await(held), -ECONNRESET);
}

HostScenario(sleeps_when_idle_and_wakes_for_each_kind_of_work)
{
	assert_wakes_for_a_transfer();
	assert_sleeps();
	assert_wakes_for_a_timer();
	assert_wakes_for_a_post();
	assert_survives_signals();
	assert_wakes_for_a_death();
}
