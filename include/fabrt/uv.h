/* Lets a libuv loop turn a runtime. All of it is here: link with libuv as well as fabrt.
 * Like <uv.h>, it needs POSIX: use -std=gnu11, or define _POSIX_C_SOURCE as 200809L. */
#ifndef FABRT_UV_H
#define FABRT_UV_H

#include <errno.h>
#include <fabrt/fabrt.h>
#include <stdlib.h>
#include <uv.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Has @p loop step @p rt whenever that has work, once in an iteration at most. Call it on the
 * loop's thread, where the runtime's callbacks will run. They may use libuv freely.
 *
 * *handle keeps uv_run going until fabrt_uv_detach, unless you uv_unref it; fabrt_stop does not end
 * uv_run. Its data field is yours, and starts as NULL. Do not uv_close it, not even from uv_walk.
 * On failure *handle is NULL, and strerror(-rc) says why, not fabrt_error.
 * @retval -EINVAL An argument is NULL.
 * @retval -EEXIST The runtime is attached to this loop already.
 * @retval -ENOMEM, -EMFILE There is no memory or no fd left. */
static inline int fabrt_uv_attach(fabrt_t *rt, uv_loop_t *loop, uv_handle_t **handle);

/** Starts no more steps; one that is under way, if this is called from a callback, runs to its end.
 * Outstanding operations wait. NULL is fine.
 *
 * Detach before fabrt_close. That, or another attach, may follow at once. The handle frees itself
 * in the loop's next round of close callbacks, so let uv_run get there before uv_loop_close. */
static inline void fabrt_uv_detach(uv_handle_t *handle);

/* The rest is not API. */

struct fabrt_uv_private {
	uv_poll_t poll; /* First, so that the handle's address is that of the whole. */
	fabrt_t *rt;
};

static inline void fabrt_uv_private_step(uv_poll_t *poll, int status, int events)
{
	(void)status; /* Fails on POLLERR only, which neither kind of fabrt_fd reports. */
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
	if (!loop || !handle)
		return -EINVAL;
	int fd = fabrt_fd(rt);
	if (fd < 0)
		return fd;
	struct fabrt_uv_private *adapter = (struct fabrt_uv_private *)calloc(1, sizeof *adapter);
	if (!adapter)
		return -ENOMEM;
	adapter->rt = rt;

	/* On Linux, libuv's codes are negative errno values too. It makes the fd non-blocking,
	 * which changes nothing: an eventfd of fabrt's is so already, and epoll_wait ignores it. */
	int rc = uv_poll_init(loop, &adapter->poll, fd);
	if (rc < 0) {
		free(adapter);
		return rc;
	}
	rc = uv_poll_start(&adapter->poll, UV_READABLE, fabrt_uv_private_step);
	if (rc < 0)
		fabrt_uv_detach((uv_handle_t *)&adapter->poll);
	else
		*handle = (uv_handle_t *)&adapter->poll;
	return rc;
}

/* uv_close lets go of the fd before it returns. Only the memory has to wait. */
static inline void fabrt_uv_detach(uv_handle_t *handle)
{
	if (handle)
		uv_close(handle, fabrt_uv_private_free);
}

#ifdef __cplusplus
}
#endif
#endif
