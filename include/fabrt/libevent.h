/* Runs a fabrt runtime inside a libevent event base. The adapter is header-only: link with both
 * libevent_core and fabrt. */
#ifndef FABRT_LIBEVENT_H
#define FABRT_LIBEVENT_H

#include <errno.h>
#include <event2/event.h>
#include <fabrt/fabrt.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Attaches @p rt to @p base. The base then calls fabrt_step whenever the runtime has work, at
 * most once per iteration. The runtime's callbacks run on the thread that dispatches the base.
 *
 * *event keeps event_base_dispatch running until fabrt_libevent_detach. fabrt_stop does not end
 * event_base_dispatch. The event has the base's default priority, so a busy runtime delays
 * events of lower priority, as a busy socket would. Use event_priority_set to change the
 * priority. Do not delete or free the event yourself.
 *
 * On failure, *event is NULL, and fabrt_error says why.
 * @retval -EINVAL An argument is NULL.
 * @retval -ENOMEM, -EMFILE The process is out of memory or fds.
 * @retval -EIO    The base could not watch the fd. libevent's log says why. */
static inline int fabrt_libevent_attach(fabrt_t *rt, struct event_base *base, struct event **event);

/** Detaches the runtime and frees the event, so that the base starts no more steps. If called
 * from a fabrt callback, the current step runs to its end. Outstanding operations wait until the
 * runtime is stepped again. @p event may be NULL.
 *
 * Detach before fabrt_close and event_base_free. You may call those functions, or attach the
 * runtime again, immediately afterwards. */
static inline void fabrt_libevent_detach(struct event *event);

/* Everything below is implementation, not API. */

static inline void fabrt_libevent_private_step(evutil_socket_t fd, short events, void *rt)
{
	(void)fd;
	(void)events;
	fabrt_step((fabrt_t *)rt, 0);
}

static inline int fabrt_libevent_attach(fabrt_t *rt, struct event_base *base, struct event **event)
{
	if (event)
		*event = NULL;
	if (!base || !event) {
		fabrt_set_error("the libevent base or the event is NULL");
		return -EINVAL;
	}
	int fd = fabrt_fd(rt);
	if (fd < 0)
		return fd;
	struct event *readable =
		event_new(base, fd, EV_READ | EV_PERSIST, fabrt_libevent_private_step, rt);
	if (!readable) {
		fabrt_set_error("no memory for a libevent event");
		return -ENOMEM;
	}
	if (event_add(readable, NULL) < 0) {
		fabrt_set_error("libevent cannot watch the runtime's fd: its log says why");
		event_free(readable);
		return -EIO;
	}
	*event = readable;
	return 0;
}

static inline void fabrt_libevent_detach(struct event *event)
{
	if (event)
		event_free(event);
}

#ifdef __cplusplus
}
#endif
#endif
