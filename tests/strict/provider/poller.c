#include "poller.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
	BURST = 256,
};

static int open_timer(struct poller *poller)
{
	struct epoll_event event = {.events = EPOLLIN};
	poller->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (poller->timer < 0 || epoll_ctl(poller->epoll, EPOLL_CTL_ADD, poller->timer, &event) < 0)
		return -errno;
	return 0;
}

int poller_open(struct poller *poller, enum fi_wait_obj wait)
{
	if (wait != FI_WAIT_NONE && wait != FI_WAIT_FD && wait != FI_WAIT_UNSPEC)
		return -FI_ENOSYS;
	*poller =
		(struct poller){.epoll = epoll_create1(EPOLL_CLOEXEC), .timer = -1, .next = NEVER};
	if (poller->epoll < 0)
		return -errno;
	list_init(&poller->watches);
	int rc = wait == FI_WAIT_NONE ? 0 : open_timer(poller);
	if (rc < 0)
		poller_close(poller);
	return rc;
}

void poller_close(struct poller *poller)
{
	if (poller->timer >= 0)
		close(poller->timer);
	close(poller->epoll);
}

void poller_run(struct poller *poller)
{
	struct epoll_event events[BURST];
	int count = epoll_wait(poller->epoll, events, BURST, 0);
	for (int i = 0; i < count; i++) {
		struct watch *watch = events[i].data.ptr;
		if (watch)
			watch->ready = true;
	}
	poller->armed = false;
	poller->next = NEVER;
	/* The watches take turns at going first. Otherwise one peer could take every receive. */
	struct list *first = list_pop(&poller->watches);
	if (first)
		list_append(&poller->watches, first);
	list_each (node, &poller->watches) {
		struct watch *watch = container_of(node, struct watch, node);
		watch->serve(watch);
	}
}

/* Setting the timer also clears it, so a client that skips fi_trywait spins or oversleeps. */
void poller_arm(struct poller *poller)
{
	uint64_t time = poller->next == NEVER ? 0 : poller->next;
	struct itimerspec setting = {.it_value = {(time_t)(time / SECOND), (long)(time % SECOND)}};
	timerfd_settime(poller->timer, TFD_TIMER_ABSTIME, &setting, NULL);
	poller->armed = true;
}

void poller_wake_at(struct poller *poller, uint64_t time)
{
	if (time >= poller->next)
		return;
	poller->next = time;
	if (poller->armed)
		poller_arm(poller);
}

int poller_control(const struct poller *poller, int command, void *argument)
{
	if (command != FI_GETWAIT || poller->timer < 0)
		return -FI_ENOSYS;
	*(int *)argument = poller->epoll;
	return 0;
}

void watch_start(struct watch *watch, struct poller *poller, int fd, void (*serve)(struct watch *))
{
	*watch = (struct watch){.poller = poller, .fd = fd, .serve = serve};
	list_append(&poller->watches, &watch->node);
	watch_want(watch, EPOLLIN);
}

/* With no events the fd must leave the epoll set, because epoll always reports a hang-up. */
void watch_want(struct watch *watch, uint32_t events)
{
	if (events == watch->events)
		return;
	int change = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
	struct epoll_event event = {.events = events, .data.ptr = watch};
	if (epoll_ctl(watch->poller->epoll, change, watch->fd, &event) < 0)
		fatal("epoll_ctl: %s", strerror(errno));
	watch->events = events;
}

int watch_stop(struct watch *watch)
{
	watch_want(watch, 0);
	list_remove(&watch->node);
	return watch->fd;
}

void watch_close(struct watch *watch)
{
	int fd = watch_stop(watch);
	shutdown(fd, SHUT_RDWR); /* a forked child may hold the socket too */
	close(fd);
}
