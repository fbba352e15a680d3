/* Runs fabrt inside a GLib main loop.
 *
 *     loop-glib server:7400 */
#include "../support.h"
#include "traffic.h"

#include <err.h>
#include <fabrt/glib.h>
#include <stdlib.h>

static struct traffic traffic;

static gboolean on_tick(gpointer loop)
{
	if (traffic_tick(&traffic))
		return G_SOURCE_CONTINUE;
	g_main_loop_quit(loop);
	return G_SOURCE_REMOVE;
}

int main(int argc, char **argv)
{
	GSource *attached;

	traffic_start(&traffic, argc, argv);
	int rc = fabrt_glib_attach(traffic.rt, NULL, &attached);
	if (rc < 0)
		errx(EXIT_FAILURE, "cannot attach to GLib: %s", fabrt_error());
	GMainLoop *loop = g_main_loop_new(NULL, FALSE);
	g_timeout_add(TICK_MS, on_tick, loop);

	g_main_loop_run(loop);

	g_main_loop_unref(loop);
	fabrt_glib_detach(attached);
	check(fabrt_close(traffic.rt));
	return EXIT_SUCCESS;
}
