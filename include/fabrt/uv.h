/* Runs a fabrt runtime inside a libuv loop. The adapter is header-only: link with both libuv and
 * fabrt. Like <uv.h>, this header needs POSIX: use -std=gnu11, or define _POSIX_C_SOURCE as
 * 200809L. */
#ifndef FABRT_UV_H
#define FABRT_UV_H

#include <errno.h>
#include <fabrt/fabrt.h>
#include <stdlib.h>
#include <uv.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Attaches @p rt to @p loop. The loop then calls fabrt_step whenever the runtime has work, at
 * most once per iteration. Call this function on the loop's thread. The runtime's callbacks run
 * on that thread, and may use libuv freely.
 *
 * *handle keeps uv_run running until fabrt_uv_detach, unless you uv_unref the handle. fabrt_stop
 * does not end uv_run. The handle's data field is for your use, and is initially NULL. Do not
 * uv_close the handle, not even from uv_walk.
 *
 * On failure, *handle is NULL, and fabrt_error says why.
 * @retval -EINVAL An argument is NULL.
 * @retval -EEXIST The runtime is already attached to this loop.
 * @retval -ENOMEM, -EMFILE The process is out of memory or fds. */
static inline int fabrt_uv_attach(fabrt_t *rt, uv_loop_t *loop, uv_handle_t **handle);

/** Detaches the runtime, so that the loop starts no more steps. If called from a fabrt callback,
 * the current step runs to its end. Outstanding operations wait until the runtime is stepped
 * again. @p handle may be NULL.
 *
 * Detach before fabrt_close. You may close the runtime or attach it again immediately
 * afterwards. The handle is freed in the loop's next round of close callbacks, so let uv_run
 * reach that point before calling uv_loop_close. */
static inline void fabrt_uv_detach(uv_handle_t *handle);

/* Everything below is implementation, not API. */

struct fabrt_uv_private {
	/* Must be first, so that the handle has the same address as the struct. */
	uv_poll_t poll;
	fabrt_t *rt;
};

static inline void fabrt_uv_private_step(uv_poll_t *poll, int status, int events)
{
	/* status is an error only on POLLERR, which fabrt_fd reports with neither reactor. */
	(void)status;
	(void)events;
	fabrt_step(((struct fabrt_uv_private *)poll)->rt, 0);
}

static inline void fabrt_uv_private_free(uv_handle_t *handle)
{
	free(handle);
}

static inline int fabrt_uv_attach(fabrt_t *rt, uv_loop_t *loop, uv_handle_t **handle)
{
	if (handle)
		*handle = NULL;
	if (!loop || !handle) {
		fabrt_set_error("the libuv loop or the handle is NULL");
		return -EINVAL;
	}
	int fd = fabrt_fd(rt);
	if (fd < 0)
		return fd;
	struct fabrt_uv_private *adapter = (struct fabrt_uv_private *)calloc(1, sizeof *adapter);
	if (!adapter) {
		fabrt_set_error("no memory for a libuv handle");
		return -ENOMEM;
	}
	adapter->rt = rt;

	/* On Linux, libuv's error codes are negative errno values too. uv_poll_init makes the fd
	 * non-blocking, which is harmless: epoll_wait ignores the flag. */
	int rc = uv_poll_init(loop, &adapter->poll, fd);
	if (rc < 0) {
		fabrt_set_error(rc == UV_EEXIST
					? "the runtime is already attached to this libuv loop"
					: uv_strerror(rc));
		free(adapter);
		return rc;
	}
	rc = uv_poll_start(&adapter->poll, UV_READABLE, fabrt_uv_private_step);
	if (rc < 0) {
		fabrt_set_error(uv_strerror(rc));
		fabrt_uv_detach((uv_handle_t *)&adapter->poll);
		return rc;
	}
	*handle = (uv_handle_t *)&adapter->poll;
	return 0;
}

/* uv_close stops watching the fd before it returns. Only freeing the memory has to wait. */
static inline void fabrt_uv_detach(uv_handle_t *handle)
{
	if (handle)
		uv_close(handle, fabrt_uv_private_free);
}

#ifdef __cplusplus
}
#endif
#endif
