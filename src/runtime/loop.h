/* The turn of the loop, and the work that other folders hang on it.
 *
 * A turn polls the reactor and each source, fires timers, opens the mail, runs tasks, and at last
 * runs flushes, so that all that its callbacks submitted leaves together.
 *
 * The sources, the mail and the tasks each get a slice of time, and leave for the next turn what
 * does not fit in it. So slow callbacks hold up neither each other nor the answers to peers. */
#ifndef FABRT_RUNTIME_LOOP_H
#define FABRT_RUNTIME_LOOP_H

#include <fabrt/runtime.h>
#include <stdatomic.h>

#include "runtime/entropy.h"
#include "runtime/forks.h"
#include "runtime/list.h"
#include "runtime/reactor.h"
#include "runtime/table.h"
#include "runtime/timers.h"

struct task {
	struct list queued;
	void (*run)(struct task *task);
};

/* Something that is polled on every turn. */
struct poller {
	struct list node;
	bool (*poll)(struct poller *poller); /* returns whether it found work */
	/* True if its watches will end a sleep when it has work; false if it has some now. */
	bool (*arm)(struct poller *poller);
	uint64_t poll_at; /* set by arm: when to poll it even if no watch says so; 0: never */
};

/* A task that another thread hands in. */
struct posted_task {
	struct posted_task *next;
	void (*run)(struct posted_task *task);
};

/* Spins for as long as spinning pays; after that, each miss doubles the waits that go without. */
struct spin {
	unsigned misses; /* in a row */
	unsigned waits_to_skip;
};

struct loop {
	fabrt_t *rt;
	struct reactor *reactor;
	struct timers timers;
	struct list pollers, tasks, send_tasks;
	struct table ops;
	struct list listeners;
	struct spin spin;
	uint64_t now; /* when this turn began */
	uint64_t slice_end;
	unsigned fork_generation;
	int callbacks; /* run in this step */
	bool turning;  /* inside a step */
	bool embedded; /* a host loop sleeps on the reactor's fd */
	bool host_woken;
	bool emitting; /* an event is on its way through the listeners */
	atomic_bool closing;

	_Atomic(struct posted_task *) posted; /* newest first */
	struct posted_task *collected;	      /* taken from there; oldest first */
	atomic_uint stop_requests;
	unsigned stops_seen;	    /* by a turn */
	unsigned stops_handled;	    /* by a return from loop_run */
	atomic_uint threads_inside; /* other threads that are inside loop_post or loop_stop */

	struct entropy entropy;
	struct settings settings;
};

int loop_open(struct loop *loop, fabrt_t *rt, const char *options, size_t op_size);
/* Turns, without waiting, until no task or mail is left and @finished holds. */
void loop_drain(struct loop *loop, bool (*finished)(fabrt_t *rt));
void loop_close(struct loop *loop);

/* 0 if the loop may be turned from here; else why not. */
int loop_check_outside(const struct loop *loop, const char *call);
int loop_step(struct loop *loop, int timeout_ms);
void loop_run(struct loop *loop);
int loop_fd(struct loop *loop);

/* These two are safe from any thread, and loop_stop in a signal handler. */
void loop_stop(struct loop *loop);
void loop_post(struct loop *loop, struct posted_task *task);

/* Whether this is a forked child's copy, of which nothing may be used. */
static inline bool loop_inherited(const struct loop *loop)
{
	return loop->fork_generation != fork_generation;
}

/* Ask after each callback, so that every slice runs at least one. */
static inline bool loop_has_time(const struct loop *loop)
{
	return clock_coarse() < loop->slice_end;
}

/* Tells a host loop that work has come up outside a turn. */
static inline void loop_wake_host(struct loop *loop)
{
	if (loop->turning || !loop->embedded || loop->host_woken)
		return;
	loop->host_woken = true;
	reactor_wake_host(loop->reactor);
}

static inline void task_init(struct task *task, void (*run)(struct task *task))
{
	list_init(&task->queued);
	task->run = run;
}

static inline void task_cancel(struct task *task)
{
	list_remove(&task->queued);
}

static inline void loop_enqueue(struct loop *loop, struct list *queue, struct task *task)
{
	if (list_linked(&task->queued))
		return;
	list_append(queue, &task->queued);
	loop_wake_host(loop);
}

/* Runs @task soon, once, in the order of deferral, and outside any callback. */
static inline void loop_defer(struct loop *loop, struct task *task)
{
	loop_enqueue(loop, &loop->tasks, task);
}

/* Runs @task at the end of the turn. It must run no callback. */
static inline void loop_defer_send(struct loop *loop, struct task *task)
{
	loop_enqueue(loop, &loop->send_tasks, task);
}

void loop_timer(struct loop *loop, struct timer *timer, uint64_t delay);

static inline void loop_timer_stop(struct loop *loop, struct timer *timer)
{
	if (timer_running(timer))
		timers_stop(&loop->timers, timer);
}

int loop_watch(struct loop *loop, struct watch *watch);

static inline void loop_unwatch(struct loop *loop, struct watch *watch)
{
	reactor_unwatch(loop->reactor, watch);
}

#endif
