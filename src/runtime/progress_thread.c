#include "runtime/progress_thread.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/threads.h"

/* While the application leads, the progress thread wakes about this often to check on it. */
#define TAKEOVER_DELAY (500 * MICROSECOND)

enum thread_state {
	THREAD_AWAKE,
	THREAD_LEADS_ASLEEP, /* it sleeps on the reactor's fd */
	THREAD_STANDS_BY,    /* it sleeps until the application's lead may have run out */
	THREAD_PARKED,	     /* the application leads and sleeps, so the thread needs no timer */
};

struct progress_thread {
	struct loop *loop;
	struct lock lock;
	pthread_t id;
	enum thread_state state;
	bool is_stopping;
	int wake_fd;	/* an eventfd that ends any sleep of the progress thread */
	int reactor_fd; /* see reactor_host_fd */
	bool is_armed;	/* the pollers have been armed since the last turn */

	struct list callback_queue;
	int callback_fd; /* an eventfd: the result of fabrt_fd */
	bool is_embedded, has_signalled;

	bool is_stepping;
	pthread_t stepper;
	bool stepper_sleeps;
	uint64_t stepper_leads_until;
};

/* ---- What either leader does ---- */

static bool turn_as_leader(struct loop *loop, enum poll_mode mode)
{
	struct progress_thread *thread = loop->progress_thread;
	if (thread->is_armed) {
		thread->is_armed = false;
		loop->host_woken = true; /* the leader is awake, so new work needs no wake-up */
		reactor_enter(loop->reactor);
		mode = POLL_AFTER_SLEEP;
	}
	return loop_turn(loop, mode);
}

/* Returns whether the leader may sleep on the reactor's fd. */
static bool arm(struct loop *loop)
{
	uint64_t until;
	if (!loop_may_sleep(loop, &until))
		return false;
	loop->progress_thread->is_armed = true;
	loop->host_woken = false;
	reactor_leave(loop->reactor, until);
	return true;
}

/* Sleeps without the lock. Returns false if a signal has ended the sleep. */
static bool sleep_on(struct loop *loop, struct pollfd *fds, nfds_t count, uint64_t deadline)
{
	uint64_t left = deadline - min_u64(deadline, clock_now());
	struct timespec timeout = {(time_t)(left / SECOND), (long)(left % SECOND)};
	lock_release(loop->lock);
	int ready = ppoll(fds, count, deadline == NEVER ? NULL : &timeout, NULL);
	lock_acquire(loop->lock);
	return ready >= 0;
}

static bool needs_step(struct loop *loop)
{
	return !list_empty(loop->callback_queue) ||
	       atomic_load(&loop->stop_requests) != loop->stops_seen;
}

/* A step that is in progress calls this again when it ends. */
static void update_callback_fd(struct progress_thread *thread)
{
	if (!thread->is_embedded || thread->has_signalled || thread->is_stepping ||
	    !needs_step(thread->loop))
		return;
	thread->has_signalled = true;
	eventfd_write(thread->callback_fd, 1);
}

/* ---- The progress thread ---- */

static void sleep_as(struct progress_thread *thread, enum thread_state state, uint64_t deadline)
{
	struct pollfd fds[] = {{thread->wake_fd, POLLIN, 0}, {thread->reactor_fd, POLLIN, 0}};
	thread->state = state;
	sleep_on(thread->loop, fds, state == THREAD_LEADS_ASLEEP ? 2 : 1, deadline);
	if (thread->state == THREAD_AWAKE)
		eventfd_read(thread->wake_fd, &(eventfd_t){0});
	thread->state = THREAD_AWAKE;
}

static void wake_thread(struct progress_thread *thread)
{
	if (thread->state == THREAD_AWAKE)
		return;
	thread->state = THREAD_AWAKE;
	eventfd_write(thread->wake_fd, 1);
}

static bool stepper_leads(const struct progress_thread *thread)
{
	return thread->stepper_sleeps || clock_now() < thread->stepper_leads_until;
}

/* Returns true if there was work, or if the thread no longer leads. */
static bool turn_in_background(struct loop *loop, enum poll_mode mode)
{
	struct progress_thread *thread = loop->progress_thread;
	lock_yield(loop->lock);
	if (thread->is_stopping || stepper_leads(thread))
		return true;
	bool worked = turn_as_leader(loop, mode);
	update_callback_fd(thread);
	return worked;
}

static void lead_in_background(struct progress_thread *thread)
{
	struct loop *loop = thread->loop;
	if (turn_in_background(loop, POLL_QUICK) || loop_spin(loop, NEVER, turn_in_background))
		return;
	do {
		if (arm(loop))
			sleep_as(thread, THREAD_LEADS_ASLEEP, NEVER);
	} while (!turn_in_background(loop, POLL_THOROUGH));
}

static void *run_thread(void *arg)
{
	struct progress_thread *thread = arg;
	pthread_setname_np(pthread_self(), "fabrt-progress");
	lock_acquire(&thread->lock);
	while (!thread->is_stopping) {
		if (clock_now() < thread->stepper_leads_until)
			sleep_as(thread, THREAD_STANDS_BY, thread->stepper_leads_until);
		else if (thread->stepper_sleeps)
			sleep_as(thread, THREAD_PARKED, NEVER);
		else
			lead_in_background(thread);
	}
	lock_release(&thread->lock);
	return NULL;
}

/* ---- The thread that steps ---- */

static void take_lead(struct progress_thread *thread)
{
	thread->stepper_leads_until = clock_now() + TAKEOVER_DELAY;
	if (thread->state != THREAD_STANDS_BY)
		wake_thread(thread);
}

static bool turn_in_step(struct loop *loop, enum poll_mode mode)
{
	lock_yield(loop->lock);
	take_lead(loop->progress_thread);
	return turn_as_leader(loop, mode) || needs_step(loop);
}

static void wait_for_work(struct loop *loop, int timeout_ms)
{
	struct progress_thread *thread = loop->progress_thread;
	if (turn_in_step(loop, POLL_QUICK))
		return;
	uint64_t deadline = timeout_ms < 0 ? NEVER : loop->now + (uint64_t)timeout_ms * MILLISECOND;
	if (loop_spin(loop, deadline, turn_in_step))
		return;
	while (loop->now < deadline) {
		thread->stepper_sleeps = arm(loop);
		bool is_interrupted =
			thread->stepper_sleeps &&
			!sleep_on(loop, &(struct pollfd){thread->reactor_fd, POLLIN, 0}, 1,
				  deadline);
		bool worked = turn_in_step(loop, POLL_THOROUGH);
		thread->stepper_sleeps = false;
		if (worked || is_interrupted)
			return;
	}
}

/* A step that may not wait comes from an application that waits elsewhere, or does not wait at all.
 * So the progress thread takes over at once. */
static void step_once(struct loop *loop, int timeout_ms)
{
	struct progress_thread *thread = loop->progress_thread;
	loop->callbacks = 0;
	if (timeout_ms == 0)
		turn_in_step(loop, POLL_THOROUGH);
	else
		wait_for_work(loop, timeout_ms);
	loop_run_callbacks(loop);
	take_lead(thread);
	loop_run_send_tasks(loop);
	loop->stops_seen = atomic_load(&loop->stop_requests);
	if (timeout_ms == 0) {
		thread->stepper_leads_until = 0;
		wake_thread(thread);
	}
}

static void begin_step(struct progress_thread *thread)
{
	thread->is_stepping = true;
	thread->stepper = pthread_self();
	if (thread->has_signalled)
		eventfd_read(thread->callback_fd, &(eventfd_t){0});
	thread->has_signalled = false;
}

static void end_step(struct progress_thread *thread)
{
	thread->is_stepping = false;
	update_callback_fd(thread);
}

int progress_thread_check_outside(const struct loop *loop, const char *call)
{
	const struct progress_thread *thread = loop->progress_thread;
	if (thread->lock.depth > 1 ||
	    (thread->is_stepping && pthread_equal(thread->stepper, pthread_self())))
		return fail(-EDEADLK, "%s cannot be called from a callback", call);
	if (thread->is_stepping)
		return fail(-EBUSY, "%s cannot be called while another thread steps", call);
	return 0;
}

int progress_thread_step(struct loop *loop, int timeout_ms)
{
	begin_step(loop->progress_thread);
	step_once(loop, timeout_ms);
	end_step(loop->progress_thread);
	return loop->callbacks;
}

void progress_thread_run(struct loop *loop)
{
	begin_step(loop->progress_thread);
	do
		step_once(loop, atomic_load(&loop->stop_requests) != loop->stops_handled ? 0 : -1);
	while (loop->stops_seen == loop->stops_handled);
	loop->stops_handled++;
	end_step(loop->progress_thread);
}

int progress_thread_fd(struct loop *loop)
{
	struct progress_thread *thread = loop->progress_thread;
	thread->is_embedded = true;
	update_callback_fd(thread);
	return thread->callback_fd;
}

/* ---- Starting and stopping ---- */

static int open_fds(struct progress_thread *thread)
{
	thread->wake_fd = fd_own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	thread->callback_fd = fd_own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (thread->wake_fd < 0 || thread->callback_fd < 0)
		return fail_errno("cannot create an eventfd for the progress thread");
	thread->reactor_fd = loop_fd(thread->loop);
	return thread->reactor_fd < 0 ? thread->reactor_fd : 0;
}

static int create_thread(struct progress_thread *thread)
{
	int rc = -thread_start(&thread->id, run_thread, thread);
	return rc < 0 ? fail(rc, "cannot start the progress thread: %s", status_text(rc)) : 0;
}

static void detach_from_loop(struct progress_thread *thread)
{
	struct loop *loop = thread->loop;
	list_each (node, &thread->callback_queue)
		list_move(&loop->tasks, node);
	loop->callback_queue = &loop->tasks;
	loop->progress_thread = NULL;
	loop->lock = NULL;
	lock_destroy(&thread->lock);
	fd_close(thread->wake_fd);
	fd_close(thread->callback_fd);
	heap_free(thread);
}

int progress_thread_start(struct loop *loop)
{
	struct progress_thread *thread = heap_alloc_zeroed(sizeof *thread);
	if (!thread)
		return fail(-ENOMEM, "no memory for the progress thread");
	thread->loop = loop;
	thread->is_armed = true;
	lock_init(&thread->lock);
	list_init(&thread->callback_queue);
	loop->progress_thread = thread;
	loop->lock = &thread->lock;
	loop->callback_queue = &thread->callback_queue;
	int rc = open_fds(thread);
	if (rc == 0)
		rc = create_thread(thread);
	if (rc < 0)
		detach_from_loop(thread);
	return rc;
}

void progress_thread_stop(struct loop *loop)
{
	struct progress_thread *thread = loop->progress_thread;
	lock_acquire(&thread->lock);
	thread->is_stopping = true;
	wake_thread(thread);
	lock_release(&thread->lock);
	pthread_join(thread->id, NULL);
	detach_from_loop(thread);
}
