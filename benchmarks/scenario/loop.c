#include "loop.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

void loop_open(struct loop *loop, const char *settings, bool in_epoll)
{
	struct epoll_event readable = {.events = EPOLLIN};

	*loop = (struct loop){.epoll_fd = -1};
	must(fabrt_open(&loop->rt, settings));
	if (!in_epoll)
		return;
	loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (loop->epoll_fd < 0 ||
	    epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, must(fabrt_fd(loop->rt)), &readable) < 0)
		die("cannot set up epoll: %s", strerror(errno));
}

void loop_close(struct loop *loop)
{
	must(fabrt_close(loop->rt));
	if (loop->epoll_fd >= 0)
		close(loop->epoll_fd);
}

static void step_when_readable(struct loop *loop)
{
	struct epoll_event event;

	if (epoll_wait(loop->epoll_fd, &event, 1, -1) == 1)
		must(fabrt_step(loop->rt, 0));
	else if (errno != EINTR)
		die("epoll_wait: %s", strerror(errno));
}

void loop_run(struct loop *loop)
{
	while (!loop->stopped) {
		if (loop->epoll_fd < 0)
			must(fabrt_run(loop->rt));
		else
			step_when_readable(loop);
	}
	loop->stopped = false;
}

void loop_stop(struct loop *loop)
{
	loop->stopped = true;
	if (loop->epoll_fd < 0)
		fabrt_stop(loop->rt);
}
