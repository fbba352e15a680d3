#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "runtime/backend.h"
#include "runtime/clock.h"
#include "runtime/error.h"
#include "runtime/forks.h"
#include "runtime/heap.h"
#include "runtime/log.h"

static void on_wake(struct watch *watch, short events)
{
	(void)events;
	eventfd_read(watch->fd, &(eventfd_t){0});
}

static void on_alarm(struct watch *watch, short events)
{
	on_wake(watch, events); /* a timerfd reads like an eventfd */
	container_of(watch, struct reactor, alarm)->alarm_at = NEVER;
}

static int watch_own(struct reactor *reactor, struct watch *watch, int fd, const char *what)
{
	if (fd < 0)
		return fail_errno("cannot create %s", what);
	watch->fd = fd_own(fd);
	watch->events = POLLIN;
	watch->kind = WATCH_INTERNAL;
	return reactor_watch(reactor, watch);
}

static int open_backend(struct reactor **opened, const struct backend *backend)
{
	struct reactor *reactor = heap_alloc(sizeof *reactor);
	if (!reactor)
		return fail(-ENOMEM, "no memory for a reactor");
	*reactor = (struct reactor){
		.backend = backend,
		.wake = {.fd = -1, .ready = on_wake},
		.alarm = {.fd = -1, .ready = on_alarm},
		.alarm_at = NEVER,
	};
	table_init(&reactor->slots, sizeof(struct watch_slot));
	int rc = backend->open(reactor);
	if (rc < 0) {
		heap_free(reactor);
		return rc;
	}
	rc = watch_own(reactor, &reactor->wake, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		       "an eventfd");
	if (rc == 0)
		rc = watch_own(reactor, &reactor->alarm,
			       timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
			       "a timerfd");
	if (rc < 0) {
		reactor_close(reactor);
		return rc;
	}
	*opened = reactor;
	return 0;
}

int reactor_open(struct reactor **reactor, const struct settings *settings)
{
	/* With a progress thread, two threads take turns with the loop. An io_uring would have to
	 * arm all of its polls again at each change. */
	bool epoll = settings->reactor == REACTOR_EPOLL ||
		     (settings->reactor == REACTOR_AUTO && settings->progress == PROGRESS_THREAD);
	int rc = open_backend(reactor, epoll ? &epoll_backend : &uring_backend);
	if (rc < 0 && !epoll && settings->reactor == REACTOR_AUTO) {
		log_line(settings, LOG_INFO, "%s", error_text());
		rc = open_backend(reactor, &epoll_backend);
	}
	if (rc == 0)
		log_line(settings, LOG_INFO, "waiting through %s", (*reactor)->backend->name);
	return rc;
}

void reactor_close(struct reactor *reactor)
{
	reactor_unwatch(reactor, &reactor->alarm);
	reactor_unwatch(reactor, &reactor->wake);
	fd_close(reactor->alarm.fd);
	fd_close(reactor->wake.fd);
	uring_backend.close(reactor);
	epoll_backend.close(reactor);
	table_destroy(&reactor->slots);
	heap_free(reactor);
}

int reactor_watch(struct reactor *reactor, struct watch *watch)
{
	struct watch_slot *slot = watch->slot = table_add(&reactor->slots);
	if (!slot)
		return fail(-ENOMEM, "no memory to watch an fd");
	*slot = (struct watch_slot){.watch = watch, .substitute = -1};
	list_init(&slot->unarmed);
	int rc = reactor->backend->watch(reactor, watch);
	if (rc < 0) {
		table_remove(&reactor->slots, watch->slot);
		watch->slot = NULL;
	}
	return rc;
}

void reactor_unwatch(struct reactor *reactor, struct watch *watch)
{
	if (!watch->slot)
		return;
	reactor->backend->unwatch(reactor, watch);
	table_remove(&reactor->slots, watch->slot);
	watch->slot = NULL;
}

/* Never moves the alarm later: one spurious wake-up costs less than a system call per sleep. */
static void set_alarm(struct reactor *reactor, uint64_t deadline)
{
	if (deadline >= reactor->alarm_at)
		return;
	struct itimerspec when = {
		.it_value = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)}};
	timerfd_settime(reactor->alarm.fd, TFD_TIMER_ABSTIME, &when, NULL);
	reactor->alarm_at = deadline;
}

unsigned reactor_poll(struct reactor *reactor, uint64_t now, bool thorough)
{
	return reactor->backend->poll(reactor, now, thorough);
}

bool reactor_sleep(struct reactor *reactor, uint64_t deadline)
{
	set_alarm(reactor, deadline);
	return reactor->backend->sleep(reactor);
}

void reactor_wake(struct reactor *reactor)
{
	int saved_errno = errno;
	eventfd_write(reactor->wake.fd, 1);
	errno = saved_errno;
}

static void unwatch_all(struct reactor *reactor, const struct backend *backend)
{
	struct watch_slot *slot;
	for (size_t i = 0; (slot = table_next(&reactor->slots, &i));)
		backend->unwatch(reactor, slot->watch);
}

/* The ring stays open, because the caller may be inside its poll. */
static int move_to_epoll(struct reactor *reactor)
{
	int rc = epoll_backend.open(reactor);
	if (rc < 0)
		return rc;
	struct watch_slot *slot;
	for (size_t i = 0; rc == 0 && (slot = table_next(&reactor->slots, &i));)
		rc = epoll_backend.watch(reactor, slot->watch);
	if (rc < 0) {
		unwatch_all(reactor, &epoll_backend);
		epoll_backend.close(reactor);
		return rc;
	}
	unwatch_all(reactor, reactor->backend);
	reactor->backend = &epoll_backend;
	return 0;
}

/* A host loop cannot wait for an io_uring. The kernel completes a poll on the thread that has armed
 * it, so the host loop would hear nothing while that thread is blocked, as on a disk. */
int reactor_host_fd(struct reactor *reactor)
{
	int rc = reactor->backend == &epoll_backend ? 0 : move_to_epoll(reactor);
	return rc < 0 ? rc : epoll_backend_fd(reactor);
}

NOINLINE void reactor_wake_host(struct reactor *reactor)
{
	eventfd_write(reactor->wake.fd, 1);
}

/* An epoll fd stops being readable by itself, once the step has served the watches. */
void reactor_enter(struct reactor *reactor)
{
	(void)reactor;
}

/* An edge-triggered host loop gets no new edge from an fd that is still ready, so create one. */
void reactor_leave(struct reactor *reactor, uint64_t deadline)
{
	set_alarm(reactor, deadline);
	if (epoll_backend_is_ready(reactor))
		reactor_wake_host(reactor);
}
