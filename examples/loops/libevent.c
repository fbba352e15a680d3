/* Runs fabrt inside a libevent event_base.
 *
 *     loop-libevent server:7400 */
#include "../support.h"
#include "traffic.h"

#include <err.h>
#include <fabrt/libevent.h>
#include <stdlib.h>

static struct traffic traffic;

static void on_tick(evutil_socket_t fd, short events, void *base)
{
	(void)fd;
	(void)events;
	if (!traffic_tick(&traffic))
		event_base_loopbreak(base);
}

int main(int argc, char **argv)
{
	struct event *attached;

	traffic_start(&traffic, argc, argv);
	struct event_base *base = event_base_new();
	int rc = fabrt_libevent_attach(traffic.rt, base, &attached);
	if (rc < 0)
		errx(EXIT_FAILURE, "cannot attach to libevent: %s", fabrt_error());
	struct event *timer = event_new(base, -1, EV_PERSIST, on_tick, base);
	if (!timer || event_add(timer, &(struct timeval){.tv_usec = TICK_MS * 1000L}) < 0)
		errx(EXIT_FAILURE, "no memory for a timer");

	rc = event_base_dispatch(base);

	event_free(timer);
	fabrt_libevent_detach(attached);
	event_base_free(base);
	check(fabrt_close(traffic.rt));
	return rc == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
