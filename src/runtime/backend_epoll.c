/* The epoll backend, for hosts that forbid io_uring. A host loop waits on the epoll fd itself. */
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "runtime/backend.h"
#include "runtime/clock.h"
#include "runtime/error.h"
#include "runtime/forks.h"

/* A busy loop calls epoll_wait at most this often, unless the poll is thorough. */
#define POLL_INTERVAL (50 * MICROSECOND)

struct epoll {
	struct reactor reactor;
	int fd;
	uint64_t polled_at;
	int found; /* how many events a sleep has left for the next poll */
	struct epoll_event events[64];
};

struct slot {
	struct watch *watch;
	int substitute; /* watched in place of an fd that epoll rejects; otherwise -1 */
};

static struct epoll *epoll_of(struct reactor *reactor)
{
	return container_of(reactor, struct epoll, reactor);
}

static int epoll_open(struct reactor *reactor)
{
	epoll_of(reactor)->fd = fd_own(epoll_create1(EPOLL_CLOEXEC));
	if (epoll_of(reactor)->fd < 0)
		return fail_errno("cannot create an epoll fd");
	table_init(&reactor->slots, sizeof(struct slot));
	return 0;
}

static void epoll_close(struct reactor *reactor)
{
	fd_close(epoll_of(reactor)->fd);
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
	struct slot *slot = watch->slot;
	*slot = (struct slot){.watch = watch, .substitute = -1};
	struct epoll_event event = {.events = (unsigned short)watch->events,
				    .data.u64 = table_id(slot)};
	int epoll_fd = epoll_of(reactor)->fd;
	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, watch->fd, &event) == 0)
		return 0;
	slot->substitute = fd_own(substitute_for(watch->fd, errno));
	if (slot->substitute >= 0 &&
	    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, slot->substitute, &event) == 0)
		return 0;
	int rc = fail_errno("cannot watch fd %d", watch->fd);
	fd_close(slot->substitute);
	return rc;
}

static void epoll_unwatch(struct reactor *reactor, struct watch *watch)
{
	struct slot *slot = watch->slot;
	int fd = slot->substitute >= 0 ? slot->substitute : watch->fd;
	epoll_ctl(epoll_of(reactor)->fd, EPOLL_CTL_DEL, fd, NULL);
	fd_close(slot->substitute);
}

static bool wait_for_events(struct epoll *epoll, int timeout_ms)
{
	int found = epoll_wait(epoll->fd, epoll->events, COUNT_OF(epoll->events), timeout_ms);
	epoll->found = found > 0 ? found : 0;
	return found >= 0;
}

static unsigned epoll_poll(struct reactor *reactor, uint64_t now, bool thorough)
{
	struct epoll *epoll = epoll_of(reactor);
	if (epoll->found == 0) {
		if (!thorough && now - epoll->polled_at < POLL_INTERVAL)
			return 0;
		wait_for_events(epoll, 0);
	}
	epoll->polled_at = now;
	unsigned kinds = 0;
	for (int i = 0; i < epoll->found; i++) {
		struct slot *slot = table_find(&reactor->slots, epoll->events[i].data.u64);
		if (slot)
			kinds |= watch_run(slot->watch, (short)epoll->events[i].events);
	}
	epoll->found = 0;
	return kinds;
}

static bool epoll_sleep(struct reactor *reactor)
{
	return wait_for_events(epoll_of(reactor), -1);
}

static int epoll_host_fd(struct reactor *reactor)
{
	return epoll_of(reactor)->fd;
}

static void epoll_wake_host(struct reactor *reactor)
{
	eventfd_write(reactor->wake.fd, 1);
}

static void epoll_enter(struct reactor *reactor)
{
	(void)reactor;
}

/* An edge-triggered host loop gets no new edge from an fd that is still ready, so create one. */
static void epoll_leave(struct reactor *reactor)
{
	struct epoll_event event;
	if (epoll_wait(epoll_of(reactor)->fd, &event, 1, 0) != 0)
		epoll_wake_host(reactor);
}

const struct backend epoll_backend = {
	.name = "epoll",
	.size = sizeof(struct epoll),
	.open = epoll_open,
	.close = epoll_close,
	.watch = epoll_watch,
	.unwatch = epoll_unwatch,
	.poll = epoll_poll,
	.sleep = epoll_sleep,
	.host_fd = epoll_host_fd,
	.wake_host = epoll_wake_host,
	.enter = epoll_enter,
	.leave = epoll_leave,
};
