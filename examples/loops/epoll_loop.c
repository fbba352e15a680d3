#include "epoll_loop.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

static int control(const struct epoll_loop *loop, int operation, int fd)
{
	struct epoll_event interest = {.events = EPOLLIN, .data.fd = fd}; /* EPOLLET works too. */

	return epoll_ctl(loop->epoll_fd, operation, fd, &interest) < 0 ? -errno : 0;
}

int epoll_loop_open(struct epoll_loop *loop)
{
	*loop = (struct epoll_loop){.epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
	if (loop->epoll_fd < 0)
		return -errno;
	loop->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	int rc = loop->timer_fd < 0 ? -errno : control(loop, EPOLL_CTL_ADD, loop->timer_fd);
	if (rc < 0)
		epoll_loop_close(loop);
	return rc;
}

void epoll_loop_close(struct epoll_loop *loop)
{
	if (loop->timer_fd >= 0)
		close(loop->timer_fd);
	close(loop->epoll_fd);
}

int epoll_loop_attach(struct epoll_loop *loop, fabrt_t *rt)
{
	int fd = fabrt_fd(rt);

	loop->rt = rt;
	return fd < 0 ? fd : control(loop, EPOLL_CTL_ADD, fd);
}

int epoll_loop_detach(struct epoll_loop *loop)
{
	int fd = fabrt_fd(loop->rt);

	loop->rt = NULL;
	return fd < 0 ? fd : control(loop, EPOLL_CTL_DEL, fd);
}

int epoll_loop_after(struct epoll_loop *loop, unsigned delay_ms, void (*on_timer)(void))
{
	/* One nanosecond is added because a delay of zero would disarm the timer. */
	struct itimerspec when = {.it_value = {delay_ms / 1000, delay_ms % 1000 * 1000000L + 1}};

	loop->on_timer = on_timer;
	return timerfd_settime(loop->timer_fd, 0, &when, NULL) < 0 ? -errno : 0;
}

int epoll_loop_iterate(struct epoll_loop *loop)
{
	struct epoll_event events[2];
	uint64_t expirations;
	int count = epoll_wait(loop->epoll_fd, events, 2, -1);

	/* A signal makes epoll_wait fail with EINTR, even if its handler has SA_RESTART. */
	if (count < 0)
		return errno == EINTR ? 0 : -errno;
	for (int i = 0; i < count; i++) {
		if (events[i].data.fd == loop->timer_fd) {
			if (read(loop->timer_fd, &expirations, sizeof expirations) > 0)
				loop->on_timer();
		} else if (loop->rt) {
			int rc = fabrt_step(loop->rt, 0);

			if (rc < 0)
				return rc;
		}
	}
	return 0;
}
