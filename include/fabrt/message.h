/* Messages: sends, calls and replies. The sends, calls and atomics to one peer take effect at
 * most once each, in the order in which they were submitted. */
#ifndef FABRT_MESSAGE_H
#define FABRT_MESSAGE_H

#include <fabrt/op.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The maximum size of a message or reply. A larger one fails with -EMSGSIZE. */
#define FABRT_MESSAGE_MAX ((size_t)16 << 20)

/** An incoming send or call. The struct is valid only during the handler, and may grow at its
 * end. */
typedef struct fabrt_message {
	fabrt_t *rt;
	fabrt_peer_t peer;
	void *peer_data;
	uint32_t method;
	/** How much longer the caller will wait. The time that the message spent in transit is
	 * not subtracted. 1 if the time has already run out; 0 if the caller has no timeout. */
	uint32_t timeout_ms;
	/** The handle for fabrt_reply, or zero for a send. Every call needs a reply, even if its
	 * caller has given up. */
	fabrt_request_t request;
	const void *data; /**< 8-byte aligned. */
	size_t len;
} fabrt_message_t;

typedef void (*fabrt_handler_fn)(void *arg, const fabrt_message_t *message);

/** Sets the handler for @p method, or removes the handler if @p fn is NULL. A message for a
 * method that has no handler fails with -ENOSYS. */
FABRT_API int fabrt_serve(fabrt_t *rt, uint32_t method, fabrt_handler_fn fn, void *arg);

/** Sends a copy of @p data to the peer's handler for @p method. The callback runs after that
 * handler has run.
 * @retval -EINVAL   @p data is in device memory.
 * @retval -EAGAIN   The peer's queue is full; FABRT_EVENT_WRITABLE follows.
 * @retval -ENOTCONN The peer is gone. */
FABRT_API int fabrt_send(fabrt_t *rt, fabrt_peer_t peer, uint32_t method, const void *data,
			 size_t len, const fabrt_op_t *op);

/** Like fabrt_send, but the callback runs when the reply arrives, and receives the reply. The
 * callback reports -EBUSY if the other side already holds max_requests unanswered calls from
 * this connection. */
FABRT_API int fabrt_call(fabrt_t *rt, fabrt_peer_t peer, uint32_t method, const void *data,
			 size_t len, const fabrt_op_t *op);

/** Replies to a call with a copy of @p data. Call it in the handler, or at any later time before
 * the peer is down. A reply never fails with -EAGAIN. If fabrt_reply fails, the request stays
 * open.
 * @retval -ENOENT The request has already been replied to, or its peer is gone. */
FABRT_API int fabrt_reply(fabrt_t *rt, fabrt_request_t request, uint32_t code, const void *data,
			  size_t len);

/** Sets the op_arg that FABRT_EVENT_GIVEN_UP will carry for this request.
 * @retval -ENOENT The request has already been replied to, or its peer is gone. */
FABRT_API int fabrt_request_attach(fabrt_t *rt, fabrt_request_t request, void *arg);

/** Stops running handlers for this peer's messages, including those that have already arrived.
 *
 * The peer's sends, calls and atomics wait, in order. Eventually the peer's queue fills and the
 * peer gets -EAGAIN. The peer's writes and reads go on, unless it supports only wire version 1.
 * Then they may wait until fabrt_peer_resume, even if they are cancelled or time out.
 *
 * The peer stays up, and replies and this side's own operations continue. Pauses do not nest:
 * one fabrt_peer_resume ends any number of them. */
FABRT_API int fabrt_peer_pause(fabrt_t *rt, fabrt_peer_t peer);

/** Resumes a paused peer, and does nothing if the peer is not paused. The messages that have
 * been waiting are handled later by the event loop, not inside this function. */
FABRT_API int fabrt_peer_resume(fabrt_t *rt, fabrt_peer_t peer);

#ifdef __cplusplus
}
#endif
#endif
