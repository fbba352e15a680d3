/* The epoll backend, for hosts that forbid io_uring, and for host loops, which wait on its fd. */
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "runtime/backend.h"
#include "runtime/clock.h"
#include "runtime/error.h"
#include "runtime/forks.h"
#include "runtime/heap.h"

/* A busy loop calls epoll_wait at most this often, unless the poll is thorough. */
#define POLL_INTERVAL (50 * MICROSECOND)

struct epoll {
	int fd;
	uint64_t polled_at;
	int found; /* how many events a sleep has left for the next poll */
	struct epoll_event events[64];
};

static int epoll_open(struct reactor *reactor)
{
	int fd = fd_own(epoll_create1(EPOLL_CLOEXEC));
	if (fd < 0)
		return fail_errno("cannot create an epoll fd");
	reactor->epoll = heap_alloc_zeroed(sizeof *reactor->epoll);
	if (!reactor->epoll) {
		fd_close(fd);
		return fail(-ENOMEM, "no memory for a reactor");
	}
	reactor->epoll->fd = fd;
	return 0;
}

static void epoll_close(struct reactor *reactor)
{
	if (reactor->epoll)
		fd_close(reactor->epoll->fd);
	heap_free(reactor->epoll);
	reactor->epoll = NULL;
}

/* epoll rejects an fd that it already watches, so a duplicate is used. It also rejects a regular
 * file, which poll(2) reports as always ready, so an eventfd that is always ready is used. */
static int substitute_for(int fd, int error)
{
	if (error == EEXIST)
		return fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return error == EPERM ? eventfd(1, EFD_CLOEXEC) : -1;
}

static int epoll_watch(struct reactor *reactor, struct watch *watch)
{
	struct watch_slot *slot = watch->slot;
	struct epoll_event event = {.events = (unsigned short)watch->events,
				    .data.u64 = table_id(slot)};
	int epoll_fd = reactor->epoll->fd;
	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, watch->fd, &event) == 0)
		return 0;
	slot->substitute = fd_own(substitute_for(watch->fd, errno));
	if (slot->substitute >= 0 &&
	    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, slot->substitute, &event) == 0)
		return 0;
	int rc = fail_errno("cannot watch fd %d", watch->fd);
	fd_close(slot->substitute);
	slot->substitute = -1;
	return rc;
}

static void epoll_unwatch(struct reactor *reactor, struct watch *watch)
{
	struct watch_slot *slot = watch->slot;
	int fd = slot->substitute >= 0 ? slot->substitute : watch->fd;
	epoll_ctl(reactor->epoll->fd, EPOLL_CTL_DEL, fd, NULL);
	fd_close(slot->substitute);
	slot->substitute = -1;
}

static bool wait_for_events(struct epoll *epoll, int timeout_ms)
{
	int found = epoll_wait(epoll->fd, epoll->events, COUNT_OF(epoll->events), timeout_ms);
	epoll->found = found > 0 ? found : 0;
	return found >= 0;
}

static unsigned epoll_poll(struct reactor *reactor, uint64_t now, bool thorough)
{
	struct epoll *epoll = reactor->epoll;
	if (epoll->found == 0) {
		if (!thorough && now - epoll->polled_at < POLL_INTERVAL)
			return 0;
		wait_for_events(epoll, 0);
	}
	epoll->polled_at = now;
	unsigned kinds = 0;
	for (int i = 0; i < epoll->found; i++) {
		struct watch_slot *slot = table_find(&reactor->slots, epoll->events[i].data.u64);
		if (slot)
			kinds |= watch_run(slot->watch, (short)epoll->events[i].events);
	}
	epoll->found = 0;
	return kinds;
}

static bool epoll_sleep(struct reactor *reactor)
{
	return wait_for_events(reactor->epoll, -1);
}

int epoll_backend_fd(const struct reactor *reactor)
{
	return reactor->epoll->fd;
}

bool epoll_backend_is_ready(const struct reactor *reactor)
{
	struct epoll_event event;
	return epoll_wait(reactor->epoll->fd, &event, 1, 0) != 0;
}

const struct backend epoll_backend = {
	.name = "epoll",
	.open = epoll_open,
	.close = epoll_close,
	.watch = epoll_watch,
	.unwatch = epoll_unwatch,
	.poll = epoll_poll,
	.sleep = epoll_sleep,
};
