/* Lets a libevent base turn a runtime. All of it is here: link with libevent_core as well as fabrt.
 */
#ifndef FABRT_LIBEVENT_H
#define FABRT_LIBEVENT_H

#include <errno.h>
#include <event2/event.h>
#include <fabrt/fabrt.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Has @p base step @p rt whenever that has work, once in an iteration at most. The runtime's
 * callbacks run on the thread that dispatches the base.
 *
 * *event keeps event_base_dispatch going until fabrt_libevent_detach; fabrt_stop does not end that.
 * It has the base's default priority, so a busy runtime holds back events of a lower one, as a busy
 * socket would: event_priority_set changes that. Do not delete or free it yourself.
 * On failure *event is NULL, and strerror(-rc) says why, not fabrt_error.
 * @retval -EINVAL An argument is NULL.
 * @retval -ENOMEM, -EMFILE There is no memory or no fd left.
 * @retval -EIO    The base would not watch the fd; libevent's log says why. */
static inline int fabrt_libevent_attach(fabrt_t *rt, struct event_base *base, struct event **event);

/** Frees the event, and starts no more steps; one that is under way, if this is called from a
 * callback, runs to its end. Outstanding operations wait. NULL is fine.
 *
 * Detach before fabrt_close and event_base_free. Those, or another attach, may follow at once. */
static inline void fabrt_libevent_detach(struct event *event);

/* The rest is not API. */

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
	if (!base || !event)
		return -EINVAL;
	int fd = fabrt_fd(rt);
	if (fd < 0)
		return fd;
	struct event *readable =
		event_new(base, fd, EV_READ | EV_PERSIST, fabrt_libevent_private_step, rt);
	if (!readable)
		return -ENOMEM;
	if (event_add(readable, NULL) < 0) {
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
