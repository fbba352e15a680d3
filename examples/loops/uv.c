/* Runs fabrt inside a libuv loop.
 *
 *     loop-uv server:7400 */
#include "../support.h"
#include "traffic.h"

#include <err.h>
#include <fabrt/uv.h>
#include <stdlib.h>

static struct traffic traffic;
static uv_handle_t *attached;

/* uv_run returns once both handles have been closed. */
static void on_tick(uv_timer_t *timer)
{
	if (traffic_tick(&traffic))
		return;
	fabrt_uv_detach(attached);
	uv_close((uv_handle_t *)timer, NULL);
}

int main(int argc, char **argv)
{
	uv_timer_t timer;

	traffic_start(&traffic, argc, argv);
	uv_loop_t *loop = uv_default_loop();
	int rc = fabrt_uv_attach(traffic.rt, loop, &attached);
	if (rc < 0)
		errx(EXIT_FAILURE, "cannot attach to libuv: %s", fabrt_error());
	uv_timer_init(loop, &timer);
	uv_timer_start(&timer, on_tick, TICK_MS, TICK_MS);

	uv_run(loop, UV_RUN_DEFAULT);

	check(fabrt_close(traffic.rt));
	return uv_loop_close(loop) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
