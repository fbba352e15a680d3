/* fabrt in a plain epoll loop: one more fd, and a step when that is readable.
 *
 *     loop-epoll server:7400 */
#include "../support.h"
#include "traffic.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

static void watch(int epoll_fd, int fd)
{
	struct epoll_event interest = {.events = EPOLLIN, .data.fd = fd}; /* EPOLLET works too. */

	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &interest) < 0)
		err(EXIT_FAILURE, "epoll_ctl");
}

static int start_timer(void)
{
	struct timespec tick = {.tv_nsec = TICK_MS * 1000000L};
	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);

	if (fd < 0 || timerfd_settime(fd, 0, &(struct itimerspec){tick, tick}, NULL) < 0)
		err(EXIT_FAILURE, "timerfd");
	return fd;
}

static void run(struct traffic *traffic, int epoll_fd, int timer_fd)
{
	for (bool running = true; running;) {
		struct epoll_event events[8];
		uint64_t expirations;
		int count = epoll_wait(epoll_fd, events, sizeof events / sizeof *events, -1);

		/* fabrt's io_uring can interrupt the wait although no signal has come. */
		if (count < 0 && errno != EINTR)
			err(EXIT_FAILURE, "epoll_wait");
		for (int i = 0; i < count; i++) {
			if (events[i].data.fd != timer_fd)
				check(fabrt_step(traffic->rt, 0));
			else if (read(timer_fd, &expirations, sizeof expirations) > 0)
				running = traffic_tick(traffic);
		}
	}
}

int main(int argc, char **argv)
{
	struct traffic traffic;

	traffic_start(&traffic, argc, argv);
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_fd < 0)
		err(EXIT_FAILURE, "epoll_create1");
	int timer_fd = start_timer();
	watch(epoll_fd, timer_fd);
	watch(epoll_fd, check(fabrt_fd(traffic.rt)));

	run(&traffic, epoll_fd, timer_fd);

	close(timer_fd);
	close(epoll_fd);
	check(fabrt_close(traffic.rt));
	return EXIT_SUCCESS;
}
