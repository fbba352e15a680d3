/* GLib as a host loop, in a non-default context, and the tests specific to its adapter. */
#include <fabrt/glib.h>

#include "flood.h"
#include "host.h"

static GMainContext *context;
static GSource *attached;
static void (*timer_fn)(void);

static void open_loop(void)
{
	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	context = g_main_context_new();
}

static void close_loop(void)
{
	cr_assert_not(g_main_context_pending(context));
	g_main_context_unref(context);
	context = NULL;
}

static void attach(fabrt_t *rt)
{
	assert_ok(fabrt_glib_attach(rt, context, &attached));
}

static void detach(void)
{
	fabrt_glib_detach(attached);
	attached = NULL;
}

static void add_source(GSource *source, GSourceFunc fn, gpointer data)
{
	g_source_set_callback(source, fn, data, NULL);
	g_source_attach(source, context);
	g_source_unref(source);
}

static gboolean on_timer(gpointer data)
{
	(void)data;
	timer_fn();
	return G_SOURCE_REMOVE;
}

static void after(unsigned delay_ms, void (*fn)(void))
{
	timer_fn = fn;
	add_source(g_timeout_source_new(delay_ms), on_timer, NULL);
}

static void iterate(void)
{
	g_main_context_iteration(context, TRUE);
}

const struct host glib_host = {open_loop, close_loop, attach, detach, after, iterate};

static gboolean count_ten(gpointer count)
{
	return ++*(unsigned *)count < 10;
}

Scenario(glib, a_saturated_runtime_and_an_idle_source_take_turns)
{
	unsigned idles = 0;

	host_start(&glib_host);
	flood_start();
	while (flood_replies() == 0)
		iterate();

	unsigned replies = flood_replies();
	add_source(g_idle_source_new(), count_ten, &idles);
	for (int i = 0; i < 20; i++)
		iterate();
	assert_equal(idles, 10);
	assert_at_least(flood_replies(), replies + 1);
	host_finish();
}

/* Runs a nested main loop from a callback, as a modal dialog would. */
static void run_nested_loop(void *inner, const fabrt_result_t *result)
{
	assert_ok(fabrt_post(result->rt, outcome_record, inner));
	assert_at_most(host_run_for_ms(10), 20);
	assert_equal(((struct outcome *)inner)->calls, 0);
}

Scenario(glib, a_loop_nested_in_a_callback_neither_steps_nor_spins)
{
	struct outcome *inner = outcome_new();

	host_start(&glib_host);
	assert_ok(fabrt_post(pair.rt, run_nested_loop, inner));
	assert_ok(host_await(inner));
	assert_host_echoes();
	host_finish();
}

Scenario(glib, attach_refuses_null_except_for_the_default_context)
{
	fabrt_t *rt = runtime_open(NULL);

	assert_ok(fabrt_glib_attach(rt, NULL, &attached));
	cr_assert_eq(g_source_get_context(attached), g_main_context_default());

	GSource *refused = attached;
	assert_status(fabrt_glib_attach(NULL, NULL, &refused), -EINVAL);
	cr_assert_null(refused);
	assert_status(fabrt_glib_attach(rt, NULL, NULL), -EINVAL);
	cr_assert(strstr(fabrt_error(), "GLib source"), "%s", fabrt_error());
	fabrt_glib_detach(refused);
	detach();
}
