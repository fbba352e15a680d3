/* Runs a fabrt runtime inside a GLib main context. The adapter is header-only: link with both
 * glib-2.0 and fabrt. */
#ifndef FABRT_GLIB_H
#define FABRT_GLIB_H

#include <errno.h>
#include <fabrt/fabrt.h>
#include <glib.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Attaches @p rt to @p context, or to the global default context if @p context is NULL. The
 * context then calls fabrt_step whenever the runtime has work. The runtime's callbacks run on
 * the thread that iterates the context. While a fabrt callback runs a nested main loop, the
 * runtime is not stepped. fabrt_stop does not quit a main loop.
 *
 * *source has the priority G_PRIORITY_DEFAULT, which g_source_set_priority can change. The
 * source skips the iteration after each step, so that a busy runtime does not starve idle
 * sources and redraws. Do not destroy the source yourself.
 *
 * On failure, *source is NULL, and fabrt_error says why.
 * @retval -EINVAL @p rt or @p source is NULL.
 * @retval -EMFILE The process is out of fds. */
static inline int fabrt_glib_attach(fabrt_t *rt, GMainContext *context, GSource **source);

/** Detaches the runtime and releases the source, so that the context starts no more steps. If
 * called from a fabrt callback, the current step runs to its end. Outstanding operations wait
 * until the runtime is stepped again. @p source may be NULL.
 *
 * Call this function on the context's thread, or while no thread is iterating the context.
 * Detach before fabrt_close. You may close the runtime or attach it again immediately
 * afterwards. */
static inline void fabrt_glib_detach(GSource *source);

/* Everything below is implementation, not API. */

struct fabrt_glib_private {
	GSource source;
	/* g_source_add_unix_fd would not do: with it, a readable fd dispatches the source even
	 * if the check function returns FALSE. */
	GPollFD poll;
	fabrt_t *rt;
	/* Whether to skip this iteration. An iteration dispatches only the highest priority that
	 * is ready, so skipping lets sources of lower priority run. */
	gboolean sits_out;
};

/* The skipped iteration must not sleep, or it would delay the runtime's next wake-up. */
static inline gboolean fabrt_glib_private_prepare(GSource *source, gint *timeout_ms)
{
	*timeout_ms = ((struct fabrt_glib_private *)source)->sits_out ? 0 : -1;
	return FALSE;
}

static inline gboolean fabrt_glib_private_check(GSource *source)
{
	struct fabrt_glib_private *adapter = (struct fabrt_glib_private *)source;
	gboolean ready = !adapter->sits_out && (adapter->poll.revents & G_IO_IN);

	adapter->sits_out = FALSE;
	return ready;
}

/* During the dispatch, GLib holds a reference to the source, and nested loops do not poll its
 * fd. */
static inline gboolean fabrt_glib_private_step(GSource *source, GSourceFunc callback, gpointer data)
{
	struct fabrt_glib_private *adapter = (struct fabrt_glib_private *)source;

	(void)callback;
	(void)data;
	fabrt_step(adapter->rt, 0);
	adapter->sits_out = TRUE;
	return G_SOURCE_CONTINUE;
}

static inline int fabrt_glib_attach(fabrt_t *rt, GMainContext *context, GSource **source)
{
	static GSourceFuncs funcs = {
		fabrt_glib_private_prepare,
		fabrt_glib_private_check,
		fabrt_glib_private_step,
		NULL,
		NULL,
		NULL,
	};

	if (!source) {
		fabrt_set_error("the GLib source is NULL");
		return -EINVAL;
	}
	*source = NULL;
	int fd = fabrt_fd(rt);
	if (fd < 0)
		return fd;
	*source = g_source_new(&funcs, sizeof(struct fabrt_glib_private));

	struct fabrt_glib_private *adapter = (struct fabrt_glib_private *)*source;
	adapter->rt = rt;
	adapter->poll.fd = fd;
	adapter->poll.events = G_IO_IN;
	g_source_add_poll(*source, &adapter->poll);
	g_source_set_name(*source, "fabrt");
	g_source_attach(*source, context);
	return 0;
}

static inline void fabrt_glib_detach(GSource *source)
{
	if (!source)
		return;
	g_source_destroy(source);
	g_source_unref(source);
}

#ifdef __cplusplus
}
#endif
#endif
