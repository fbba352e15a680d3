/* Which reactor runs, that it sleeps, and that it works inside another event loop. */
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

/* A long timeout, so that no liveness timer hides a lost wake-up. */
#define NO_RESCUE "peer_timeout_ms=3600000 spin_us=0"

static int host_epoll;

static void host_open(uint32_t trigger)
{
	struct epoll_event interest = {.events = EPOLLIN | trigger};

	host_epoll = epoll_create1(EPOLL_CLOEXEC);
	assert_ok(epoll_ctl(host_epoll, EPOLL_CTL_ADD, fabrt_fd(pair.rt), &interest));
}

/* Steps once if the fd is reported within timeout_ms, and never otherwise. */
static bool host_turn(int timeout_ms)
{
	struct epoll_event event;

	if (TEMP_FAILURE_RETRY(epoll_wait(host_epoll, &event, 1, timeout_ms)) != 1)
		return false;
	cr_assert_geq(fabrt_step(pair.rt, 0), 0);
	return true;
}

static int host_await(const struct outcome *outcome)
{
	while (outcome->calls == 0) {
		if (!host_turn(WAIT_TIMEOUT_MS))
			fail_at(SOURCE_LINE(outcome), "a wake-up was lost");
	}
	return outcome->result.status;
}

/* The next wake-up must then come from what the test does next. */
static void host_turn_until_quiet(void)
{
	const int quiet_ms = rails_are_polled() ? 2 : 5; /* The poll interval is at most 5 ms. */

	for (int turns = 0; host_turn(quiet_ms); turns++)
		assert_at_most(turns, 1000);
}

static void host_connect(void)
{
	struct outcome *connected = outcome_new();
	const char *by_name = text_new("localhost:%d", pair.target->shared->port);

	in_case("connect");
	host_turn_until_quiet();
	assert_ok(fabrt_connect(pair.rt, by_name, &pair.peer, &connected->op));
	assert_ok(host_await(connected));
}

struct chain {
	int calls_left;
	struct outcome *last;
};

static void call_again(void *arg, const fabrt_result_t *result)
{
	struct chain *chain = arg;
	fabrt_op_t op = {.done = call_again, .arg = chain};

	if (result->status < 0 || chain->calls_left-- == 0)
		outcome_record(chain->last, result);
	else
		assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, "ping", 4, &op));
}

static void host_make_round_trips(void)
{
	struct chain chain = {.calls_left = 1000, .last = outcome_new()};

	in_case("calls submitted outside callbacks");
	for (int i = 0; i < 1000; i++)
		assert_ok(host_await(start_call(METHOD_ECHO, "ping", 4)));

	in_case("calls submitted inside callbacks");
	assert_ok(fabrt_post(pair.rt, call_again, &chain));
	assert_ok(host_await(chain.last));

	in_case("more work than one turn takes");
	for (int i = 0; i < 20000; i++)
		assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_ECHO, "ping", 4, NULL));
	assert_ok(host_await(start_flush()));
}

static void host_transfer(void)
{
	const size_t len = 24 * MIB;
	uint8_t *sent = pattern_new(len, 1);
	uint8_t *back = buffer_new(len);
	struct transfer local = {register_local(back, len, ALL_RIGHTS).key, len};
	struct outcome *echoed;

	in_case("large transfers");
	assert_ok(host_await(start_write(sent, len, pair.key, 0)));
	assert_ok(host_await(start_read(back, len, pair.key, 0)));
	assert_bytes(back, sent, len);
	echoed = start_call(METHOD_ECHO, sent, LARGE);
	assert_ok(host_await(echoed));
	assert_bytes(echoed->result.data, sent, LARGE);

	in_case("large transfers by the other side");
	memset(back, 0, len);
	assert_ok(host_await(start_call(METHOD_WRITE_BACK, &local, sizeof(local))));
	assert_bytes(back, sent, len);
	memset(pair.target_memory, 0, len);
	assert_ok(host_await(start_call(METHOD_READ_BACK, &local, sizeof(local))));
	assert_bytes(pair.target_memory, sent, len);
}

static void *post_outcome(void *outcome)
{
	fabrt_post(pair.rt, outcome_record, outcome);
	return NULL;
}

static void host_wait_for_local_work(void)
{
	struct outcome *distant = outcome_new(), *timer = outcome_new();
	struct outcome *posted = outcome_new(), *readable = outcome_new();
	pthread_t thread;
	int ends[2];

	in_case("a timer, set after a later one");
	assert_ok(fabrt_after(pair.rt, UINT32_MAX, &distant->op));
	host_turn_until_quiet();
	assert_ok(fabrt_after(pair.rt, 20000, &timer->op));
	assert_ok(host_await(timer));

	in_case("a cancel");
	host_turn_until_quiet();
	assert_ok(fabrt_cancel(pair.rt, distant->ticket));
	assert_status(host_await(distant), -ECANCELED);

	in_case("a post");
	host_turn_until_quiet();
	assert_ok(pthread_create(&thread, NULL, post_outcome, posted));
	assert_ok(host_await(posted));
	assert_ok(pthread_join(thread, NULL));

	in_case("an fd");
	assert_ok(pipe(ends));
	assert_ok(fabrt_ready(pair.rt, ends[0], POLLIN, &readable->op));
	host_turn_until_quiet();
	assert_equal(write(ends[1], "x", 1), 1);
	assert_ok(host_await(readable));
}

static void host_detect_death(void)
{
	struct outcome *held = start_call(METHOD_HOLD, NULL, 0);

	in_case("the peer's death");
	assert_ok(host_await(start_flush()));
	if (!rails_are_polled()) /* A polled rail is never quiet while a call is outstanding. */
		host_turn_until_quiet();
	target_kill(pair.target);
	assert_status(host_await(held), -ECONNRESET);
}

static void run_in_host_loop(uint32_t trigger)
{
	pair_prepare(NO_RESCUE, NO_RESCUE);
	host_open(trigger);
	host_connect();
	host_make_round_trips();
	host_transfer();
	host_wait_for_local_work();
	host_detect_death();
}

Scenario(reactor, a_level_triggered_host_loop_loses_no_wake_up)
{
	run_in_host_loop(0);
}

Scenario(reactor, an_edge_triggered_host_loop_loses_no_wake_up)
{
	run_in_host_loop(EPOLLET);
}

Scenario(reactor, a_host_loop_accepts_peers_and_can_alternate_with_waiting_steps)
{
	struct outcome *connected = outcome_new();
	fabrt_peer_t self;
	int port;

	pair_open_with(NO_RESCUE, NO_RESCUE);
	host_open(EPOLLET);
	host_turn_until_quiet();
	port = fabrt_listen(pair.rt, "127.0.0.1:0");
	assert_ok(fabrt_connect(pair.rt, text_new("127.0.0.1:%d", port), &self, &connected->op));
	assert_ok(host_await(connected));

	for (int i = 0; i < 200; i++) {
		struct outcome *called = start_call(METHOD_ECHO, NULL, 0);

		cr_assert_geq(fabrt_step(pair.rt, i % 2), 0);
		assert_ok(host_await(called));
		assert_echoes(pair.rt, self);
	}
}

struct handoff {
	int blocked[2], release[2];
};

/* While a thread waits for a child of CLONE_VFORK, it is as deaf as while it waits for a disk. */
static void *step_and_block(void *arg)
{
	const struct handoff *handoff = arg;
	char byte = 0;

	host_turn_until_quiet();
	long child = syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0);
	if (child == 0) {
		syscall(SYS_close, handoff->release[1]);
		syscall(SYS_write, handoff->blocked[1], &byte, 1);
		syscall(SYS_read, handoff->release[0], &byte, 1);
		syscall(SYS_exit, 0);
	}
	cr_assert_gt(child, 0);
	assert_equal(waitpid((pid_t)child, NULL, 0), child);
	return NULL;
}

Scenario(reactor, the_fd_signals_while_the_thread_that_last_stepped_is_blocked)
{
	struct outcome *readable = outcome_new();
	struct handoff handoff;
	pthread_t thread;
	int ends[2];
	char byte;

	pair_open_with(NO_RESCUE, NO_RESCUE);
	host_open(0);
	assert_ok(pipe(ends) | pipe(handoff.blocked) | pipe(handoff.release));
	assert_ok(fabrt_ready(pair.rt, ends[0], POLLIN, &readable->op));
	assert_ok(pthread_create(&thread, NULL, step_and_block, &handoff));
	assert_equal(read(handoff.blocked[0], &byte, 1), 1);
	assert_equal(write(ends[1], "x", 1), 1);
	assert_ok(host_await(readable));
	assert_ok(host_await(start_call(METHOD_ECHO, NULL, 0)));
	close(handoff.release[1]);
	assert_ok(pthread_join(thread, NULL));
}

static void open_host_and_record(void *outcome, const fabrt_result_t *result)
{
	host_open(EPOLLET);
	outcome_record(outcome, result);
}

Scenario(reactor, a_callback_may_be_the_first_to_ask_for_the_fd)
{
	struct outcome *first = outcome_new();

	pair_open_with(NO_RESCUE, NO_RESCUE);
	first->op.done = open_host_and_record;
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, NULL, 0, &first->op));
	assert_ends(first, 0);
	host_wait_for_local_work();
	host_detect_death();
}

Scenario(reactor, is_the_one_asked_for_and_io_uring_by_default)
{
	progress_only_in_steps();
	fabrt_t *rt;

	unsetenv("FABRT_REACTOR");
	rt = runtime_open("reactor=epoll");
	assert_equal(count_fds("io_uring"), 0);
	runtime_close(rt);

	rt = runtime_open(NULL);
	assert_equal(count_fds("io_uring"), io_uring_is_allowed());
	runtime_close(rt);
	assert_equal(count_fds("io_uring"), 0);
}

Scenario(reactor, falls_back_to_epoll_where_io_uring_is_forbidden)
{
	uint8_t *data = pattern_new(LARGE, 1);
	fabrt_t *rt;

	unsetenv("FABRT_REACTOR");
	forbid_io_uring();
	cr_assert_lt(fabrt_open(&rt, "reactor=io_uring"), 0);
	cr_assert(strstr(fabrt_error(), "io_uring"), "%s", fabrt_error());

	pair_open();
	assert_echoes(pair.rt, pair.peer);
	assert_ok(write_now(data, LARGE, pair.key, 0));
	assert_bytes(pair.target_memory, data, LARGE);
}

static uint64_t times_slept(pid_t pid)
{
	static const char field[] = "\nvoluntary_ctxt_switches:";
	FILE *file = fopen(text_new("/proc/%d/status", pid), "re");
	char status[16 * KIB] = "";
	const char *found;

	cr_assert_not_null(file);
	assert_at_least(fread(status, 1, sizeof(status) - 1, file), 1);
	fclose(file);
	found = strstr(status, field);
	cr_assert_not_null(found);
	return strtoull(found + strlen(field), NULL, 10);
}

Scenario(reactor, an_idle_server_sleeps)
{
	const unsigned idle_ms = 2000, max_poll_interval_ms = 5, max_us_per_poll = 100;
	/* After each wake-up for work, the poll interval doubles from 50 us to its maximum again.
	 */
	const unsigned wake_ups = 5, doublings = 7;
	const unsigned polls =
		rails_are_polled() ? idle_ms / max_poll_interval_ms + wake_ups * doublings : 0;
	/* With multipath, links are probed until a liveness tick (an eighth of this timeout) finds
	 * that no operation waits. */
	const char *settings = rail_count() > 1 ? "peer_timeout_ms=3200" : NULL;
	uint64_t cpu_us, sleeps;
	pid_t pid;

	inject_no_errors();
	pair_open_with(settings, settings);
	pid = pair.target->pid;
	assert_echoes(pair.rt, pair.peer);
	assert_ok(write_now(buffer_new(LARGE), LARGE, pair.key, 0));
	assert_ok(read_now(buffer_new(LARGE), LARGE, pair.key, 0));
	assert_echoes(pair.rt, pair.peer);
	turn_for_ms(settings ? 1000 : 200);

	cpu_us = cpu_time_us(pid);
	sleeps = times_slept(pid);
	turn_for_ms(idle_ms);
	assert_at_most(times_slept(pid) - sleeps, wake_ups + polls);
	/* A microsecond for each millisecond is 0.1% of a core. */
	assert_at_most(cpu_time_us(pid) - cpu_us, idle_ms + polls * max_us_per_poll);
	assert_echoes(pair.rt, pair.peer);
}
