#include "runtime/loop.h"

#include <sched.h>

#include "runtime/error.h"

#define TIME_SLICE MILLISECOND
/* If application code keeps the loop from polling for this long, the loop catches up. */
#define LONG_STALL (8 * MILLISECOND)
#define MAX_CATCH_UP (250 * MILLISECOND)

enum {
	/* A task often defers another one, which then runs in the same turn, up to this depth. */
	TASK_ROUNDS = 4,
	/* A spin often misses only because the peer was asleep and slow to wake. If this side then
	 * stopped spinning too, both would keep sleeping, at a fraction of their speed. */
	SPIN_MISSES_BEFORE_BACKOFF = 8,
	MAX_SKIP_DOUBLINGS = 6,
	/* Catching up takes at most this fraction of the stall, so callbacks keep most of the time.
	 */
	STALL_PER_CATCH_UP = 2,
	MAX_CATCH_UP_POLLS = 4096,
};

int loop_open(struct loop *loop, fabrt_t *rt, const char *options, size_t op_size)
{
	int rc = entropy_init(&loop->entropy);
	if (rc == 0)
		rc = forks_watch();
	if (rc == 0)
		rc = settings_load(&loop->settings, options);
	if (rc == 0)
		rc = reactor_open(&loop->reactor, &loop->settings);
	if (rc < 0)
		return rc;
	loop->rt = rt;
	while (!loop->runtime_id)
		entropy_take(&loop->entropy, &loop->runtime_id, sizeof loop->runtime_id);
	loop->fork_generation = fork_generation;
	list_init(&loop->pollers);
	list_init(&loop->tasks);
	loop->callback_queue = &loop->tasks;
	list_init(&loop->send_tasks);
	list_init(&loop->successors);
	list_init(&loop->successors_task.queued);
	list_init(&loop->listeners);
	table_init(&loop->ops, op_size);
	table_enable_shrinking(&loop->ops, &loop->timers);
	return 0;
}

void loop_close(struct loop *loop)
{
	/* The thread whose loop_stop or loop_post led to this close may still be in that call. */
	while (atomic_load(&loop->threads_inside) > 0)
		sched_yield();
	table_destroy(&loop->ops);
	reactor_close(loop->reactor);
}

void loop_stop(struct loop *loop)
{
	atomic_fetch_add(&loop->threads_inside, 1);
	atomic_fetch_add(&loop->stop_requests, 1);
	reactor_wake(loop->reactor);
	atomic_fetch_sub(&loop->threads_inside, 1);
}

void loop_post(struct loop *loop, struct posted_task *task)
{
	atomic_fetch_add(&loop->threads_inside, 1);
	struct posted_task *newest = atomic_load(&loop->posted);
	do
		task->next = newest;
	while (!atomic_compare_exchange_weak(&loop->posted, &newest, task));
	if (!newest)
		reactor_wake(loop->reactor);
	atomic_fetch_sub(&loop->threads_inside, 1);
}

/* Runs the tasks that are queued now, but not those that they queue. Returns false if the time
 * slice ends first. */
static bool run_queue(struct loop *loop, struct list *queue, bool sliced)
{
	struct list end, *node;
	list_append(queue, &end);
	while ((node = list_pop(queue)) != &end) {
		struct task *task = container_of(node, struct task, queued);
		task->run(task);
		if (sliced && !loop_has_time(loop)) {
			list_remove(&end);
			return false;
		}
	}
	return true;
}

void loop_run_send_tasks(struct loop *loop)
{
	if (!list_empty(&loop->send_tasks))
		run_queue(loop, &loop->send_tasks, false);
}

static bool run_pollers(struct loop *loop)
{
	bool worked = false;
	list_each (node, &loop->pollers) {
		struct poller *poller = container_of(node, struct poller, node);
		worked |= poller->poll(poller);
	}
	return worked;
}

/* If a poller's fd ended the sleep but the poller reports no work, its provider has been serving a
 * peer's native transfer. A spin cannot detect that work, so the misses so far are discarded. */
static bool poll_all(struct loop *loop, enum poll_mode mode)
{
	unsigned kinds = reactor_poll(loop->reactor, loop->now, mode != POLL_QUICK);
	if (run_pollers(loop) || kinds & 1U << WATCH_PLAIN)
		return true;
	bool served_peer = mode == POLL_AFTER_SLEEP && kinds & 1U << WATCH_ASLEEP;
	if (served_peer)
		loop->spin = (struct spin){0};
	return served_peer;
}

/* One poll reads only a batch of the input, and with slow callbacks polls are rare. A peer's probe
 * could then wait behind other peers' input until that peer gives up. So after a stall the loop
 * polls and sends until no input is left. The time slice is empty meanwhile, which defers the
 * handlers. Returns whether there was work. */
NOINLINE static bool catch_up(struct loop *loop, uint64_t now)
{
	uint64_t until = now + min_u64((now - loop->now) / STALL_PER_CATCH_UP, MAX_CATCH_UP);
	unsigned polls = 0;
	loop->now = now;
	loop->slice_end = 0;
	loop_run_send_tasks(loop);
	while (polls < MAX_CATCH_UP_POLLS && loop->now < until && poll_all(loop, POLL_THOROUGH)) {
		loop_run_send_tasks(loop);
		loop->now = clock_now();
		polls++;
	}
	return polls > 0;
}

/* Starts a time slice only if the last one has ended, so a usual turn reads no precise clock. */
static void renew_slice(struct loop *loop)
{
	if (loop_has_time(loop))
		return;
	uint64_t now = clock_now();
	if (now - loop->now > LONG_STALL) {
		catch_up(loop, now);
		now = loop->now;
	}
	loop->slice_end = now + TIME_SLICE;
}

static void collect_posted(struct loop *loop)
{
	struct posted_task *next;
	for (struct posted_task *task = atomic_exchange(&loop->posted, NULL); task; task = next) {
		next = task->next;
		task->next = loop->collected;
		loop->collected = task;
	}
}

static bool has_posted(struct loop *loop)
{
	return loop->collected || atomic_load(&loop->posted);
}

NOINLINE static void run_posted(struct loop *loop)
{
	if (!loop->collected)
		collect_posted(loop);
	renew_slice(loop);
	while (loop->collected) {
		struct posted_task *task = loop->collected;
		loop->collected = task->next;
		task->run(task);
		if (!loop_has_time(loop))
			return;
	}
}

/* Runs the queue's tasks, and those that they queue, until the time slice ends. */
static void run_rounds(struct loop *loop, struct list *queue)
{
	for (int round = 0; round < TASK_ROUNDS && !list_empty(queue); round++)
		if (!run_queue(loop, queue, true))
			return;
}

NOINLINE static void run_tasks(struct loop *loop)
{
	renew_slice(loop);
	run_rounds(loop, &loop->tasks);
}

void loop_run_callbacks(struct loop *loop)
{
	loop->slice_end = loop->callback_slice_end = clock_now() + TIME_SLICE;
	if (has_posted(loop))
		run_posted(loop);
	run_rounds(loop, loop->callback_queue);
}

static bool has_new_stop_request(struct loop *loop)
{
	unsigned seen = loop->stops_seen;
	loop->stops_seen = atomic_load(&loop->stop_requests);
	return loop->stops_seen != seen;
}

FAST_PATH NOINLINE bool loop_turn(struct loop *loop, enum poll_mode mode)
{
	loop_run_send_tasks(loop);
	uint64_t now = clock_now();
	bool worked = false;
	if (now - loop->now > LONG_STALL && mode != POLL_AFTER_SLEEP)
		worked = catch_up(loop, now);
	else
		loop->now = now;
	loop->slice_end = loop->now + TIME_SLICE;
	worked |= poll_all(loop, mode);
	if (timers_deadline(&loop->timers) <= loop->now)
		worked |= timers_fire(&loop->timers, loop->now);
	if (has_posted(loop)) {
		run_posted(loop);
		worked = true;
	}
	if (!list_empty(&loop->tasks)) {
		run_tasks(loop);
		worked = true;
	}
	loop_run_send_tasks(loop);
	return worked;
}

/* A request to stop counts as work, so that it ends a step. */
static bool turn(struct loop *loop, enum poll_mode mode)
{
	bool worked = loop_turn(loop, mode);
	return has_new_stop_request(loop) || worked;
}

static bool has_work(struct loop *loop)
{
	return !list_empty(&loop->tasks) || !list_empty(&loop->send_tasks) || has_posted(loop);
}

bool loop_may_sleep(struct loop *loop, uint64_t *until)
{
	if (has_work(loop))
		return false;
	*until = NEVER;
	list_each (node, &loop->pollers) {
		struct poller *poller = container_of(node, struct poller, node);
		if (!poller->arm(poller))
			return false;
		if (poller->poll_at)
			*until = min_u64(*until, poller->poll_at);
	}
	*until = loop->sleeps_until = min_u64(*until, timers_deadline(&loop->timers));
	return !has_work(loop);
}

static bool will_spin(const struct loop *loop)
{
	return loop->settings.spin_us > 0 && loop->spin.waits_to_skip == 0;
}

bool loop_spin(struct loop *loop, uint64_t deadline, turn_fn turn_once)
{
	struct spin *spin = &loop->spin;
	if (!will_spin(loop)) {
		spin->waits_to_skip -= spin->waits_to_skip > 0;
		return false;
	}
	uint64_t until = min_u64(deadline, loop->now + loop->settings.spin_us * MICROSECOND);
	while (loop->now < until) {
		if (turn_once(loop, POLL_QUICK)) {
			spin->misses = 0;
			return true;
		}
	}
	if (spin->misses < SPIN_MISSES_BEFORE_BACKOFF + MAX_SKIP_DOUBLINGS)
		spin->misses++;
	if (spin->misses > SPIN_MISSES_BEFORE_BACKOFF)
		spin->waits_to_skip = 1U << (spin->misses - SPIN_MISSES_BEFORE_BACKOFF);
	return false;
}

static void sleep_for_work(struct loop *loop, uint64_t deadline)
{
	while (loop->now < deadline) {
		enum poll_mode mode = POLL_THOROUGH;
		uint64_t until;
		if (loop_may_sleep(loop, &until)) {
			if (!reactor_sleep(loop->reactor, min_u64(deadline, until)))
				return;
			mode = POLL_AFTER_SLEEP;
		}
		if (turn(loop, mode))
			return;
	}
}

static void wait_for_work(struct loop *loop, uint64_t deadline)
{
	if (!loop_spin(loop, deadline, turn))
		sleep_for_work(loop, deadline);
}

NOINLINE static void work_once(struct loop *loop, int timeout_ms)
{
	if (turn(loop, timeout_ms == 0 ? POLL_THOROUGH : POLL_QUICK) || timeout_ms == 0)
		return;
	wait_for_work(loop,
		      timeout_ms < 0 ? NEVER : loop->now + (uint64_t)timeout_ms * MILLISECOND);
}

/* loop_run calls this after a turn that has found work. A loop that does not spin goes straight to
 * sleep, because the sleep ends at once if there is work, and an empty turn costs system calls.
 * After a slow callback, the loop still turns first, so that it catches up. */
static void work_again(struct loop *loop)
{
	if ((will_spin(loop) || !loop_has_time(loop)) && turn(loop, POLL_QUICK))
		return;
	wait_for_work(loop, NEVER);
}

static void begin_step(struct loop *loop)
{
	loop->turning = true;
	loop->callbacks = 0;
	if (loop->embedded) {
		loop->host_woken = false;
		reactor_enter(loop->reactor);
	}
}

static void end_step(struct loop *loop)
{
	uint64_t until;
	bool host_may_sleep = loop->embedded && loop_may_sleep(loop, &until);
	if (host_may_sleep)
		reactor_leave(loop->reactor, until);
	loop->turning = false;
	if (!host_may_sleep)
		loop_wake_host(loop);
}

int loop_check_outside(const struct loop *loop, const char *call)
{
	if (loop->turning)
		return fail(-EDEADLK, "%s cannot be called from a callback", call);
	return 0;
}

int loop_step(struct loop *loop, int timeout_ms)
{
	begin_step(loop);
	work_once(loop, timeout_ms);
	end_step(loop);
	return loop->callbacks;
}

FAST_PATH void loop_run(struct loop *loop)
{
	begin_step(loop);
	work_once(loop, atomic_load(&loop->stop_requests) != loop->stops_handled ? 0 : -1);
	while (atomic_load(&loop->stop_requests) == loop->stops_handled) {
		loop->callbacks = 0;
		work_again(loop);
	}
	loop->stops_handled++;
	end_step(loop);
}

void loop_drain(struct loop *loop, bool (*finished)(fabrt_t *rt))
{
	loop->turning = true;
	while (has_work(loop) || !finished(loop->rt))
		turn(loop, POLL_THOROUGH);
}

int loop_fd(struct loop *loop)
{
	int fd = reactor_host_fd(loop->reactor);
	if (fd >= 0 && !loop->embedded) {
		loop->embedded = true;
		loop_wake_host(loop); /* the first step arms everything */
	}
	return fd;
}

NOINLINE void loop_timer(struct loop *loop, struct timer *timer, uint64_t delay)
{
	uint64_t now = clock_now();
	timers_start(&loop->timers, timer, now + min_u64(delay, NEVER - now));
	if (timer->deadline < loop->sleeps_until)
		loop_wake_host(loop);
}

int loop_watch(struct loop *loop, struct watch *watch)
{
	int rc = reactor_watch(loop->reactor, watch);
	loop_wake_host(loop);
	return rc;
}
