#include "loop.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char *epoll_error(int rc)
{
	static char text[128];

	if (rc == 0)
		return NULL;
	snprintf(text, sizeof text, "the epoll loop has failed: %s", strerror(-rc));
	return text;
}

const char *loop_open(struct loop *loop, const char *settings, bool in_epoll)
{
	*loop = (struct loop){0};
	if (fabrt_open(&loop->rt, settings) < 0)
		return fabrt_error();
	if (!in_epoll)
		return NULL;
	int rc = epoll_loop_open(&loop->epoll);
	loop->in_epoll = rc == 0;
	return epoll_error(rc < 0 ? rc : epoll_loop_attach(&loop->epoll, loop->rt));
}

void loop_close(struct loop *loop)
{
	fabrt_close(loop->rt);
	if (loop->in_epoll)
		epoll_loop_close(&loop->epoll);
}

const char *loop_run(struct loop *loop)
{
	int rc = 0;

	if (!loop->in_epoll)
		return fabrt_run(loop->rt) < 0 ? fabrt_error() : NULL;
	while (rc == 0 && !loop->stopped)
		rc = epoll_loop_iterate(&loop->epoll);
	loop->stopped = false;
	return epoll_error(rc);
}

void loop_stop(struct loop *loop)
{
	if (loop->in_epoll)
		loop->stopped = true;
	else if (loop->rt)
		fabrt_stop(loop->rt);
}

static void do_nothing(void)
{
}

void loop_stop_from_signal_handler(struct loop *loop)
{
	int saved_errno = errno;

	loop_stop(loop);
	/* The signal may have arrived just before epoll_wait began. The timer ends that wait. */
	if (loop->in_epoll)
		epoll_loop_after(&loop->epoll, 0, do_nothing);
	errno = saved_errno;
}
