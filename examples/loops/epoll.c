/* Runs fabrt inside a plain epoll loop. The loop itself is in epoll_loop.c.
 *
 *     loop-epoll server:7400 */
#include "../support.h"
#include "epoll_loop.h"
#include "traffic.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

static struct traffic traffic;
static struct epoll_loop loop;
static bool running = true;

static void check_loop(int rc)
{
	if (rc < 0)
		errx(EXIT_FAILURE, "the epoll loop has failed: %s", strerror(-rc));
}

static void on_tick(void)
{
	running = traffic_tick(&traffic);
	check_loop(epoll_loop_after(&loop, TICK_MS, on_tick));
}

int main(int argc, char **argv)
{
	traffic_start(&traffic, argc, argv);
	check_loop(epoll_loop_open(&loop));
	check_loop(epoll_loop_attach(&loop, traffic.rt));
	check_loop(epoll_loop_after(&loop, TICK_MS, on_tick));

	while (running)
		check_loop(epoll_loop_iterate(&loop));

	epoll_loop_close(&loop);
	check(fabrt_close(traffic.rt));
	return EXIT_SUCCESS;
}
