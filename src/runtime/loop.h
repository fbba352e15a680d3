/* The event loop. A turn, which is one iteration of the loop, does the following in order:
 *
 *   1. runs the watches whose fds are ready, and then every poller;
 *   2. fires the timers that are due;
 *   3. runs the tasks that other threads have posted;
 *   4. runs deferred tasks;
 *   5. runs send tasks, so that everything that this turn's callbacks submitted is sent together.
 *      (Send tasks that were queued between turns run before step 1.)
 *
 * Steps 1, 3 and 4 each get a time slice, and leave the work that does not fit for the next turn.
 * So slow callbacks of one kind do not starve the other kinds. After application code has run for
 * long, in a callback or between steps, the loop first catches up: it reads all input and sends,
 * without running handlers. So it answers every peer's probe between two slow callbacks.
 *
 * A step, which is one call of loop_step, turns the loop until there has been work or a timeout.
 * A host loop is an application's own event loop, which waits on loop_fd and calls loop_step.
 * Only loop_stop and loop_post are thread-safe. progress_thread.h describes progress=thread. */
#ifndef FABRT_RUNTIME_LOOP_H
#define FABRT_RUNTIME_LOOP_H

#include <fabrt/runtime.h>
#include <stdatomic.h>

#include "runtime/entropy.h"
#include "runtime/forks.h"
#include "runtime/list.h"
#include "runtime/lock.h"
#include "runtime/reactor.h"
#include "runtime/table.h"
#include "runtime/timers.h"

/* A deferred call. Its owner embeds the task, so deferring it cannot fail. */
struct task {
	struct list queued; /* linked while the task waits to run */
	void (*run)(struct task *task);
};

/* A task that another thread passes to loop_post. `run` may free it. */
struct posted_task {
	struct posted_task *next;
	void (*run)(struct posted_task *task);
};

/* Work that is polled in every turn. Its owner adds it to loop->pollers. */
struct poller {
	struct list node;
	bool (*poll)(struct poller *poller); /* returns whether there was work */
	/* Called before the loop sleeps. Returns false if there is work now. Otherwise the poller
	 * has made sure that a watch, or poll_at, will end the sleep when there is. */
	bool (*arm)(struct poller *poller);
	uint64_t poll_at; /* set by arm: the latest time to poll again; 0: no limit */
};

/* The loop spins for spin_us before it sleeps. A spin that finds no work is a miss. After several
 * misses in a row, each further miss doubles the number of waits that skip the spin. */
struct spin {
	unsigned misses;
	unsigned waits_to_skip;
};

struct loop {
	fabrt_t *rt;
	struct reactor *reactor;
	struct timers timers;
	struct list pollers, tasks, send_tasks;
	/* The tasks that run callbacks. This points at `tasks`, unless there is a progress thread.
	 */
	struct list *callback_queue;
	struct progress_thread *progress_thread; /* NULL with progress=caller, and so is `lock` */
	struct lock *lock;
	uint64_t callback_slice_end; /* see loop_leave_callback */
	struct table ops;	     /* every struct op, by ticket */
	size_t op_count;	     /* how many of them the application has submitted */
	size_t wait_count;	     /* how many of those do not wait for a peer */
	struct list successors;	     /* whose predecessors have settled; see op_run_successors */
	struct task successors_task;
	struct list listeners; /* the application's event listeners */
	struct spin spin;
	uint64_t now;		  /* when this turn began, or last caught up */
	uint64_t sleeps_until;	  /* the deadline of the latest sleep */
	uint64_t slice_end;	  /* when the current time slice ends */
	unsigned fork_generation; /* of the process that opened the loop */
	int callbacks;		  /* how many application callbacks this step has run */
	bool turning;		  /* a step is in progress, which may be asleep */
	bool embedded;		  /* a host loop waits on loop_fd */
	bool host_woken;	  /* loop_fd has been signalled since the last step began */
	bool emitting;		  /* events_emit is calling the listeners */
	atomic_bool closing;	  /* fabrt_close has begun */

	_Atomic(struct posted_task *) posted; /* newest first */
	struct posted_task *collected;	      /* moved from `posted`, not yet run; oldest first */
	atomic_uint stop_requests;	      /* calls of loop_stop */
	unsigned stops_seen;		      /* how many of those a turn has seen */
	unsigned stops_handled;		      /* how many have made loop_run return */
	atomic_uint threads_inside;	      /* threads that are in loop_post or loop_stop */

	uint64_t runtime_id; /* random, and not 0 */
	struct entropy entropy;
	struct settings settings;
};

/* ---- Running the loop ---- */

/* @loop must be zeroed. @options are those of fabrt_open. @op_size is that of the largest op. */
int loop_open(struct loop *loop, fabrt_t *rt, const char *options, size_t op_size);
/* Turns the loop, without sleeping, until no task is left and @finished returns true. */
void loop_drain(struct loop *loop, bool (*finished)(fabrt_t *rt));
void loop_close(struct loop *loop);

/* Returns -EDEADLK inside a callback, and otherwise 0. The error text names @call. */
int loop_check_outside(const struct loop *loop, const char *call);
/* Waits up to @timeout_ms for work, or for ever if it is negative. Returns loop->callbacks. */
int loop_step(struct loop *loop, int timeout_ms);
/* Turns the loop until loop_stop is called. Each call of loop_stop ends one loop_run. */
void loop_run(struct loop *loop);
/* Thread-safe and async-signal-safe. */
void loop_stop(struct loop *loop);
/* Returns the fd for a host loop, which is readable whenever loop_step has work. */
int loop_fd(struct loop *loop);

/* ---- The parts of a step, for progress_thread.c ---- */

enum poll_mode {
	POLL_QUICK,
	POLL_THOROUGH,
	POLL_AFTER_SLEEP
};

/* Returns whether the turn found any work. */
bool loop_turn(struct loop *loop, enum poll_mode mode);
typedef bool (*turn_fn)(struct loop *loop, enum poll_mode mode);
/* Calls @turn_once until it returns true, for as long as spin_us allows. Returns its last result.
 */
bool loop_spin(struct loop *loop, uint64_t deadline, turn_fn turn_once);
/* Arms the pollers. Returns whether the loop may sleep, and if so sets *until to its deadline. */
bool loop_may_sleep(struct loop *loop, uint64_t *until);
void loop_run_send_tasks(struct loop *loop);
/* Runs the callback queue for one time slice. */
void loop_run_callbacks(struct loop *loop);

/* ---- For the layers above ---- */

/* These two enclose each call of application code. With progress=thread, other threads use the
 * runtime in between. So the caller must be a task of the callback queue, and must not rely
 * afterwards on anything that a turn can change. */
static inline void loop_enter_callback(struct loop *loop)
{
	loop->callbacks++;
	if (loop->lock)
		lock_release(loop->lock);
}

static inline void loop_leave_callback(struct loop *loop)
{
	if (!loop->lock)
		return;
	lock_acquire(loop->lock);
	loop->slice_end = loop->callback_slice_end; /* the progress thread may have begun another */
}

/* Returns true in a forked child, which must not use any part of its parent's loop. */
static inline bool loop_inherited(const struct loop *loop)
{
	return loop->fork_generation != fork_generation;
}

/* Returns whether the time slice has time left. Check after each callback, not before, so that
 * every slice runs at least one. */
static inline bool loop_has_time(const struct loop *loop)
{
	return clock_coarse() < loop->slice_end;
}

/* Whether an operation is outstanding that may need an answer from a peer. */
static inline bool loop_awaits_peers(const struct loop *loop)
{
	return loop->op_count > loop->wait_count;
}

/* Makes a host loop step soon. Call it after creating work outside a turn. */
static inline void loop_wake_host(struct loop *loop)
{
	if (loop->turning || !loop->embedded || loop->host_woken)
		return;
	loop->host_woken = true;
	reactor_wake_host(loop->reactor);
}

/* ---- Tasks ---- */

static inline void task_init(struct task *task, void (*run)(struct task *task))
{
	list_init(&task->queued);
	task->run = run;
}

/* Does nothing if the task is not queued. */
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

/* Queues @task, unless it is queued already. Tasks run in order, and never inside a callback. */
static inline void loop_defer(struct loop *loop, struct task *task)
{
	loop_enqueue(loop, &loop->tasks, task);
}

/* Like loop_defer, for a task that runs a callback. */
static inline void loop_defer_callback(struct loop *loop, struct task *task)
{
	loop_enqueue(loop, loop->callback_queue, task);
}

/* Runs @task, which runs a callback, now. With progress=thread, queues it instead. */
static inline void loop_deliver(struct loop *loop, struct task *task)
{
	if (loop->progress_thread)
		loop_defer_callback(loop, task);
	else
		task->run(task);
}

/* Queues @task for the end of the turn. A send task must not run application callbacks. */
static inline void loop_defer_send(struct loop *loop, struct task *task)
{
	loop_enqueue(loop, &loop->send_tasks, task);
}

/* Queues @task from any thread. */
void loop_post(struct loop *loop, struct posted_task *task);

/* ---- Timers and fds ---- */

/* Starts or restarts @timer, to fire after @delay nanoseconds. */
void loop_timer(struct loop *loop, struct timer *timer, uint64_t delay);

static inline void loop_timer_stop(struct loop *loop, struct timer *timer)
{
	if (timer_running(timer))
		timers_stop(&loop->timers, timer);
}

/* See reactor_watch and reactor_unwatch. */
int loop_watch(struct loop *loop, struct watch *watch);

static inline void loop_unwatch(struct loop *loop, struct watch *watch)
{
	reactor_unwatch(loop->reactor, watch);
}

#endif
