/* The loop and what it offers by itself: timers, fds, posts, stopping, events and closing. */
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

#define HOUR_US (UINT64_C(3600) * 1000 * 1000)

static struct outcome *start_timer(fabrt_t *rt, uint64_t microseconds)
{
	struct outcome *timer = outcome_new();

	assert_ok(fabrt_after(rt, microseconds, &timer->op));
	return timer;
}

static struct outcome *start_ready(fabrt_t *rt, int fd, short events)
{
	struct outcome *ready = outcome_new();

	assert_ok(fabrt_ready(rt, fd, events, &ready->op));
	return ready;
}

Scenario(runtime, timers_end_in_order_and_never_early)
{
	static const uint64_t delays_us[] = {0, 1, 300, 1500, 20000};
	fabrt_t *rt = runtime_open(NULL);
	struct outcome *distant = start_timer(rt, HOUR_US);
	struct outcome *endless = start_timer(rt, UINT64_MAX);
	struct outcome *timers[50];

	for (size_t i = 0; i < LENGTH(delays_us); i++) {
		uint64_t start_us = now_us();

		assert_ends(start_timer(rt, delays_us[i]), 0);
		assert_at_least(now_us() - start_us, delays_us[i]);
	}
	for (size_t i = 0; i < LENGTH(timers); i++)
		timers[i] = start_timer(rt, 100 * i);
	assert_ends(timers[LENGTH(timers) - 1], 0);
	for (size_t i = 1; i < LENGTH(timers); i++)
		cr_assert(timers[i - 1]->calls && timers[i - 1]->moment < timers[i]->moment);
	assert_equal(distant->calls + endless->calls, 0);
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
size_t __sanitizer_get_current_allocated_bytes(void);
#define heap_in_use __sanitizer_get_current_allocated_bytes
#else
static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}
#endif

static void count_success(void *count, const fabrt_result_t *result)
{
	*(size_t *)count += result->status == 0;
}

Scenario(runtime, memory_returns_after_a_burst_and_its_tickets_stay_stale)
{
	enum {
		BURST = 100000,
		SURVIVORS = 10
	};
	static fabrt_ticket_t tickets[BURST];
	static size_t ended;
	fabrt_t *rt = runtime_open(NULL);
	struct outcome *survivors[SURVIVORS];
	size_t before = heap_in_use();

	for (size_t i = 0; i < BURST; i++) {
		fabrt_op_t op = {.done = count_success, .arg = &ended, .ticket = &tickets[i]};

		assert_ok(fabrt_after(rt, 0, &op));
		if (i % (BURST / SURVIVORS) == 0)
			survivors[i / (BURST / SURVIVORS)] = start_timer(rt, HOUR_US);
	}
	assert_at_least(heap_in_use(), before + 16 * MIB);
	turn_until(ended == BURST && heap_in_use() < before + 6 * MIB);

	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < BURST; i++)
			if (fabrt_cancel(rt, tickets[i]) != -ENOENT)
				cr_assert_fail("ticket %zu is valid in round %d", i, round);
		for (size_t i = 0; i < BURST && round == 0; i++)
			assert_ok(fabrt_after(rt, 0,
					      &(fabrt_op_t){.done = count_success, .arg = &ended}));
	}
	turn_until(ended == 2 * BURST);
	for (size_t i = 0; i < SURVIVORS; i++) {
		assert_ok(fabrt_cancel(rt, survivors[i]->ticket));
		assert_ends(survivors[i], -ECANCELED);
	}
}

Scenario(runtime, a_wait_can_be_cancelled_or_time_out)
{
	fabrt_t *rt = runtime_open(NULL);
	struct outcome *timer = start_timer(rt, HOUR_US);
	struct outcome *late_timer = outcome_new(), *late_ready = outcome_new();
	struct outcome *ready;
	int ends[2];

	assert_ok(pipe(ends));
	ready = start_ready(rt, ends[0], POLLIN);
	turn(0);
	assert_ok(fabrt_cancel(rt, timer->ticket));
	assert_ok(fabrt_cancel(rt, ready->ticket));
	assert_equal(timer->calls + ready->calls, 0);
	assert_ends(timer, -ECANCELED);
	assert_ends(ready, -ECANCELED);
	assert_status(fabrt_cancel(rt, timer->ticket), -ENOENT);

	late_timer->op.timeout_ms = late_ready->op.timeout_ms = 5;
	assert_ok(fabrt_after(rt, HOUR_US, &late_timer->op));
	assert_ok(fabrt_ready(rt, ends[0], POLLIN, &late_ready->op));
	assert_ends(late_timer, -ETIMEDOUT);
	assert_ends(late_ready, -ETIMEDOUT);

	/* The waits that have ended get no callback for this. */
	assert_equal(write(ends[1], "x", 1), 1);
	assert_ends(start_ready(rt, ends[0], POLLIN), 0);
}

Scenario(runtime, ready_ends_once_with_the_poll_events)
{
	fabrt_t *rt = runtime_open(NULL);
	struct outcome *writable, *readable, *also_readable, *hung_up;
	int ends[2];
	char byte;

	assert_ok(pipe(ends));
	readable = start_ready(rt, ends[0], POLLIN);
	also_readable = start_ready(rt, ends[0], POLLIN);
	writable = start_ready(rt, ends[1], POLLOUT);
	assert_ends(writable, 0);
	assert_equal(writable->result.value, POLLOUT);
	turn_for_ms(10);
	assert_equal(readable->calls, 0);

	assert_equal(write(ends[1], "x", 1), 1);
	assert_ends(readable, 0);
	assert_ends(also_readable, 0);
	assert_equal(readable->result.value, POLLIN);
	turn_for_ms(10); /* The pipe is still readable: a second callback would fail the test. */

	assert_equal(read(ends[0], &byte, 1), 1);
	hung_up = start_ready(rt, ends[0], POLLIN);
	close(ends[1]);
	assert_ends(hung_up, 0);
	assert_equal(hung_up->result.value, POLLHUP);

	/* epoll refuses a regular file, which poll(2) calls always ready. */
	assert_ends(start_ready(rt, open(temporary_file("x"), O_RDONLY), POLLIN), 0);
	close(ends[0]);
	assert_status(fabrt_ready(rt, ends[0], POLLIN, never()), -EBADF);
	assert_status(fabrt_ready(rt, -1, POLLIN, never()), -EBADF);
}

static void post_again(void *runs, const fabrt_result_t *result)
{
	++*(size_t *)runs;
	if (result->status == 0)
		assert_ok(fabrt_post(result->rt, post_again, runs));
}

static void restart_timer(void *runs, const fabrt_result_t *result)
{
	fabrt_op_t op = {.done = restart_timer, .arg = runs};

	++*(size_t *)runs;
	if (result->status < 0)
		return;
	/* The timer may have fired before fabrt_close, which then runs this callback. */
	int rc = fabrt_after(result->rt, 0, &op);
	if (rc != -ESHUTDOWN)
		assert_ok(rc);
}

Scenario(runtime, a_step_is_bounded_and_counts_its_callbacks)
{
	fabrt_t *rt = runtime_open(NULL);
	size_t *runs = buffer_new(sizeof(*runs));
	fabrt_op_t restarting = {.done = restart_timer, .arg = runs};
	struct outcome *timer;
	uint64_t start_ms = now_ms();
	size_t reported = 0;

	assert_equal(fabrt_step(rt, 0), 0);
	/* It may return early now and then, but an idle runtime must come to wait. */
	for (int steps = 0; now_ms() - start_ms < 40; steps++) {
		assert_equal(fabrt_step(rt, 20), 0);
		assert_at_most(steps, 10);
	}

	timer = start_timer(rt, 2000);
	while (timer->calls == 0)
		reported += (size_t)fabrt_step(rt, -1);
	assert_equal(reported, 1);

	/* Endless work neither keeps a step from returning nor starves other work. */
	assert_ok(fabrt_post(rt, post_again, runs));
	assert_ok(fabrt_after(rt, 0, &restarting));
	timer = start_timer(rt, 2000);
	while (timer->calls == 0)
		reported += (size_t)fabrt_step(rt, -1);
	assert_equal(reported, *runs + 2);
}

enum {
	POSTERS = 4,
	POSTS_EACH = 5000,
};

struct poster {
	fabrt_t *rt;
	pthread_t thread;
	pthread_t loop_thread;
	size_t received;
	struct poster *posts[POSTS_EACH]; /* Each post's argument points into this array, and the
					     index is the post's number. */
};

static void receive_post(void *arg, const fabrt_result_t *result)
{
	struct poster **post = arg;
	struct poster *poster = *post;

	assert_ok(result->status);
	cr_assert(pthread_equal(pthread_self(), poster->loop_thread));
	assert_equal(post - poster->posts, poster->received);
	poster->received++;
}

static void *post_all_then_stop(void *arg)
{
	struct poster *poster = arg;

	for (size_t i = 0; i < POSTS_EACH; i++) {
		poster->posts[i] = poster;
		if (fabrt_post(poster->rt, receive_post, &poster->posts[i]) < 0)
			break;
	}
	fabrt_stop(poster->rt);
	return NULL;
}

Scenario(runtime, any_thread_may_post_and_stop)
{
	struct poster *posters = buffer_new(POSTERS * sizeof(*posters));
	fabrt_t *rt = runtime_open("spin_us=0");

	for (size_t i = 0; i < POSTERS; i++) {
		posters[i].rt = rt;
		posters[i].loop_thread = pthread_self();
		assert_ok(
			pthread_create(&posters[i].thread, NULL, post_all_then_stop, &posters[i]));
	}
	for (size_t i = 0; i < POSTERS; i++)
		assert_ok(fabrt_run(rt));
	for (size_t i = 0; i < POSTERS; i++) {
		assert_ok(pthread_join(posters[i].thread, NULL));
		turn_until(posters[i].received == POSTS_EACH);
	}
}

static void record_and_stop(void *outcome, const fabrt_result_t *result)
{
	outcome_record(outcome, result);
	fabrt_stop(result->rt);
}

static fabrt_t *_Atomic stopped_by_signal;

static void stop_on_signal(int number)
{
	(void)number;
	fabrt_stop(stopped_by_signal);
}

Scenario(runtime, run_returns_once_for_each_stop)
{
	struct sigaction action = {.sa_handler = stop_on_signal, .sa_flags = SA_RESTART};
	struct sigevent expiry = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
	struct itimerspec soon = {.it_value.tv_nsec = 20L * 1000 * 1000};
	struct outcome *timer = outcome_new();
	fabrt_t *rt = runtime_open(NULL);
	timer_t signal_timer;

	fabrt_stop(rt);
	fabrt_stop(rt);
	assert_ok(fabrt_run(rt));
	assert_ok(fabrt_run(rt));

	timer->op.done = record_and_stop;
	assert_ok(fabrt_after(rt, 10000, &timer->op));
	assert_ok(fabrt_run(rt));
	assert_equal(timer->calls, 1);

	stopped_by_signal = rt;
	assert_ok(sigaction(SIGUSR1, &action, NULL));
	assert_ok(timer_create(CLOCK_MONOTONIC, &expiry, &signal_timer));
	assert_ok(timer_settime(signal_timer, 0, &soon, NULL));
	assert_ok(fabrt_run(rt));
	assert_ok(timer_delete(signal_timer));
}

struct listener {
	size_t heard;
	uint64_t moment;
	struct listener *removes;
};

static void listen_and_remove(void *arg, fabrt_event_t event, const fabrt_result_t *result)
{
	struct listener *listener = arg;

	(void)event;
	listener->heard++;
	listener->moment = next_moment();
	if (listener->removes)
		assert_ok(fabrt_off_event(result->rt, listen_and_remove, listener->removes));
	listener->removes = NULL;
}

Scenario(runtime, listeners_hear_in_order_until_they_are_removed)
{
	struct listener *listeners = buffer_new(4 * sizeof(*listeners));

	pair_prepare(NULL, NULL);
	listeners[0].removes = &listeners[0];
	listeners[1].removes = &listeners[2];
	for (size_t i = 0; i < 4; i++)
		assert_ok(fabrt_on_event(pair.rt, listen_and_remove, &listeners[i]));

	pair.peer = connect_now(pair.rt, pair.target->address);
	await_item(pair.events, FABRT_EVENT_PEER_UP, 0);
	assert_at_least(listeners[1].moment, listeners[0].moment + 1);
	assert_at_least(listeners[3].moment, listeners[1].moment + 1);
	assert_status(fabrt_off_event(pair.rt, listen_and_remove, &listeners[2]), -ENOENT);
	assert_ok(fabrt_off_event(pair.rt, listen_and_remove, &listeners[3]));

	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
	assert_equal(listeners[0].heard, 1);
	assert_equal(listeners[1].heard, 2);
	assert_equal(listeners[2].heard, 0);
	assert_equal(listeners[3].heard, 1);
}

static void assert_shut_down(fabrt_t *rt)
{
	fabrt_peer_t peer;

	assert_status(fabrt_after(rt, 0, never()), -ESHUTDOWN);
	assert_status(fabrt_ready(rt, STDERR_FILENO, POLLOUT, never()), -ESHUTDOWN);
	assert_status(fabrt_post(rt, never()->done, NULL), -ESHUTDOWN);
	assert_status(fabrt_listen(rt, "127.0.0.1:0"), -ESHUTDOWN);
	assert_status(fabrt_connect(rt, pair.target->address, &peer, never()), -ESHUTDOWN);
	assert_status(fabrt_send(rt, pair.peer, METHOD_NOTE, NULL, 0, never()), -ESHUTDOWN);
	assert_status(fabrt_write(rt, pair.peer, "x", 1, pair.key, 0, never()), -ESHUTDOWN);
}

static void try_to_start_work(void *outcome, const fabrt_result_t *result)
{
	assert_shut_down(result->rt);
	outcome_record(outcome, result);
}

Scenario(runtime, close_cancels_everything_and_waits_for_no_peer)
{
	struct outcome *posted = outcome_new();
	struct outcome *local[3], *on_peer[4];
	const struct journal_item *down;
	int ends[2];

	assert_ok(fabrt_close(NULL));
	assert_ok(pipe(ends));
	pair_open();
	on_peer[0] = start_call(METHOD_HOLD, NULL, 0);
	await_item(pair.target_journal, ITEM_MESSAGE, 0);
	target_stop(pair.target);
	on_peer[1] = start_write(buffer_new(LARGE), LARGE, pair.key, 0);
	local[0] = start_timer(pair.rt, HOUR_US);
	local[1] = start_ready(pair.rt, ends[0], POLLIN);
	turn(0);
	on_peer[2] = start_send(METHOD_NOTE, NULL, 0);
	on_peer[3] = start_flush();
	local[2] = posted;
	assert_ok(fabrt_post(pair.rt, try_to_start_work, posted));

	runtime_close(pair.rt);
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 1);
	down = await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
	for (size_t i = 0; i < LENGTH(local); i++)
		assert_status(local[i]->result.status, -ECANCELED);
	for (size_t i = 0; i < LENGTH(on_peer); i++) {
		assert_status(on_peer[i]->result.status, -ECANCELED);
		assert_at_most(on_peer[i]->moment, down->moment);
	}
	target_resume(pair.target);
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
}

static bool is_unusable_and_closes(fabrt_t *rt)
{
	return fabrt_step(rt, 0) == -ESHUTDOWN && fabrt_after(rt, 0, NULL) == -ESHUTDOWN &&
	       fabrt_send(rt, pair.peer, METHOD_NOTE, NULL, 0, NULL) == -ESHUTDOWN &&
	       fabrt_close(rt) == 0;
}

Scenario(runtime, a_forked_child_cannot_use_it)
{
	pid_t child;
	int status;

	pair_open();
	assert_echoes(pair.rt, pair.peer);
	child = fork_dependent();
	if (child == 0)
		_exit(is_unusable_and_closes(pair.rt) ? 0 : 1);
	cr_assert_eq(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
	assert_equal(status, 0);
	assert_echoes(pair.rt, pair.peer);
}
