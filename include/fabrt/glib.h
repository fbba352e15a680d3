/* Lets a GLib main context turn a runtime. All of it is here: link with glib-2.0 as well as fabrt.
 */
#ifndef FABRT_GLIB_H
#define FABRT_GLIB_H

#include <errno.h>
#include <fabrt/fabrt.h>
#include <glib.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Has @p context (NULL: the global default) step @p rt whenever that has work. The runtime's
 * callbacks run on the thread that iterates the context. While one of them runs a nested main loop,
 * the runtime waits. fabrt_stop does not quit a main loop.
 *
 * *source has G_PRIORITY_DEFAULT, which g_source_set_priority changes. It sits out the iteration
 * after each step, so that a busy runtime does not starve idle sources and redraws. Do not destroy
 * it yourself. On failure *source is NULL, and strerror(-rc) says why, not fabrt_error.
 * @retval -EINVAL @p rt or @p source is NULL.
 * @retval -EMFILE There is no fd left. */
static inline int fabrt_glib_attach(fabrt_t *rt, GMainContext *context, GSource **source);

/** Releases the source, and starts no more steps; one that is under way, if this is called from a
 * callback, runs to its end. Outstanding operations wait. NULL is fine.
 *
 * Call it on the context's thread, or while no thread iterates that, and before fabrt_close. That,
 * or another attach, may follow at once. */
static inline void fabrt_glib_detach(GSource *source);

/* The rest is not API. */

struct fabrt_glib_private {
	GSource source;
	/* Not g_source_add_unix_fd, with which a readable fd overrules the check. */
	GPollFD poll;
	fabrt_t *rt;
	/* An iteration dispatches only the highest priority that is ready. */
	gboolean sits_out;
};

/* So that the iteration which is sat out comes before a sleep, and delays no wake-up. */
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

/* GLib holds a reference meanwhile, and keeps the fd out of nested loops. */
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

	if (!source)
		return -EINVAL;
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
