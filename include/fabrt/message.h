/* Messages. A peer's sends, calls and atomics take effect at most once, in submit order. */
#ifndef FABRT_MESSAGE_H
#define FABRT_MESSAGE_H

#include <fabrt/op.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The most that a message or a reply holds; more is -EMSGSIZE. */
#define FABRT_MESSAGE_MAX ((size_t)16 << 20)

/** Valid during the handler; may grow at its end. */
typedef struct fabrt_message {
	fabrt_t *rt;
	fabrt_peer_t peer;
	void *peer_data;
	uint32_t method;
	/** How long the caller will still wait, but for the time in transit; 1 if that has run out.
	 * 0: no limit. */
	uint32_t timeout_ms;
	/** Zero for a send. Answer every call, even one given up by its caller. */
	fabrt_request_t request;
	const void *data; /**< 8-byte aligned. */
	size_t len;
} fabrt_message_t;

typedef void (*fabrt_handler_fn)(void *arg, const fabrt_message_t *message);

/** Sets the handler of @p method, or removes it if @p fn is NULL. A message for a method without
 * one fails with -ENOSYS. */
FABRT_API int fabrt_serve(fabrt_t *rt, uint32_t method, fabrt_handler_fn fn, void *arg);

/** Sends a copy of @p data. Done once the handler has run.
 * @retval -EAGAIN   The peer's queue is full; FABRT_EVENT_WRITABLE follows.
 * @retval -ENOTCONN The peer is gone. */
FABRT_API int fabrt_send(fabrt_t *rt, fabrt_peer_t peer, uint32_t method, const void *data,
			 size_t len, const fabrt_op_t *op);

/** Like fabrt_send, but done with the reply; or with -EBUSY, if the other side holds max_requests
 * unanswered calls from this peer. */
FABRT_API int fabrt_call(fabrt_t *rt, fabrt_peer_t peer, uint32_t method, const void *data,
			 size_t len, const fabrt_op_t *op);

/** Answers a call with a copy of @p data, in the handler or any time before the peer is down. Never
 * gets -EAGAIN; a refused reply leaves the request open.
 * @retval -ENOENT It has been answered, or its peer is gone. */
FABRT_API int fabrt_reply(fabrt_t *rt, fabrt_request_t request, uint32_t code, const void *data,
			  size_t len);

/** Sets the op_arg of this request's FABRT_EVENT_GIVEN_UP.
 * @retval -ENOENT It has been answered, or its peer is gone. */
FABRT_API int fabrt_request_attach(fabrt_t *rt, fabrt_request_t request, void *arg);

/** Runs no more handlers for this peer, even for messages that have arrived. Its sends, calls and
 * atomics wait, in order, and its writes and reads may; in the end it gets -EAGAIN. It stays up,
 * and replies and this side's own operations go on. A write or read that waits here cannot end
 * before the resume, even if it is cancelled or times out. Pauses are not counted. */
FABRT_API int fabrt_peer_pause(fabrt_t *rt, fabrt_peer_t peer);

/** Ends a pause, if there is one. What has waited runs in a later callback, not in this call. */
FABRT_API int fabrt_peer_resume(fabrt_t *rt, fabrt_peer_t peer);

#ifdef __cplusplus
}
#endif
#endif
