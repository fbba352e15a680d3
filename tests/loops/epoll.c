/* A plain epoll loop as a host. */
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "host.h"

static int epoll_fd, timer_fd;
static fabrt_t *attached;
static void (*timer_fn)(void);

static void control(int operation, int fd)
{
	struct epoll_event interest = {.events = EPOLLIN, .data.fd = fd};

	assert_ok(epoll_ctl(epoll_fd, operation, fd, &interest));
}

static void open_loop(void)
{
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	control(EPOLL_CTL_ADD, timer_fd);
}

static void close_loop(void)
{
	assert_ok(close(timer_fd));
	assert_ok(close(epoll_fd));
}

static void attach(fabrt_t *rt)
{
	attached = rt;
	control(EPOLL_CTL_ADD, fabrt_fd(rt));
}

static void detach(void)
{
	control(EPOLL_CTL_DEL, fabrt_fd(attached));
	attached = NULL;
}

static void after(unsigned delay_ms, void (*fn)(void))
{
	/* Zero would stop the timer. */
	struct itimerspec when = {.it_value = {delay_ms / 1000, delay_ms % 1000 * 1000000L + 1}};

	timer_fn = fn;
	assert_ok(timerfd_settime(timer_fd, 0, &when, NULL));
}

static void iterate(void)
{
	struct epoll_event events[2];
	uint64_t expirations;
	int count = epoll_wait(epoll_fd, events, 2, -1);

	cr_assert(count > 0 || errno == EINTR);
	for (int i = 0; i < count; i++) {
		if (events[i].data.fd != timer_fd)
			cr_assert_geq(fabrt_step(attached, 0), 0);
		else if (read(timer_fd, &expirations, sizeof(expirations)) > 0)
			timer_fn();
	}
}

const struct host epoll_host = {open_loop, close_loop, attach, detach, after, iterate};
