/* Handles, and what every operation takes and gives back. */
#ifndef FABRT_OP_H
#define FABRT_OP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FABRT_API __attribute__((visibility("default")))

typedef struct fabrt fabrt_t;

/** A connection to another runtime. Stale: -ENOTCONN. */
typedef struct {
	uint64_t id;
} fabrt_peer_t;

/** A region or window. Stale: -ENOENT. */
typedef struct {
	uint64_t id;
} fabrt_mem_t;

/** A call that awaits its reply. Stale: -ENOENT. */
typedef struct {
	uint64_t id;
} fabrt_request_t;

/** An operation whose callback has not run. Stale: -ENOENT. */
typedef struct {
	uint64_t id;
} fabrt_ticket_t;

/** How an operation ended, or what an event is about. Valid during the callback; may grow at its
 * end. */
typedef struct fabrt_result {
	fabrt_t *rt;
	int status;
	int in_doubt;	    /**< On failure: 0 if it surely had no effect on the peer, else 1. */
	const char *detail; /**< On failure, one line: what failed, with which peer, and why. */
	fabrt_peer_t peer;
	void *peer_data;
	void *op_arg;
	uint64_t value;	  /**< Atomic: the old value; call: the reply's code; ready: poll events. */
	const void *data; /**< Call: the reply, 8-byte aligned. */
	size_t len;
	fabrt_request_t request; /**< Of FABRT_EVENT_GIVEN_UP. */
} fabrt_result_t;

typedef void (*fabrt_done_fn)(void *arg, const fabrt_result_t *result);

/** Flags for operations on a peer. One that does not suit the call is -EINVAL. */
enum {
	/** Starts once every earlier write, read, send and atomic on this peer has taken effect and
	 * every earlier call has reached its handler. If one of those fails meanwhile, or a failure
	 * awaits a flush, it ends with -ECANCELED, having had no effect. */
	FABRT_FENCE = 1 << 0,
	/** Write: while the peer stays up, the target gets exactly one FABRT_EVENT_NOTIFY, after
	 * the last byte has landed and before anything submitted after the write's callback. The
	 * event has a status if the write was cut short, even before it started; then the callback
	 * may come first. Without one, every byte has landed, though the writer may be left in
	 * doubt. */
	FABRT_NOTIFY = 1 << 1,
	/** Write: favour packet rate. A hint, ignored where unsupported and by other operations. */
	FABRT_HIGH_PPS = 1 << 2,
};

/** The options of one operation. NULL means all zero. */
typedef struct fabrt_op {
	/** NULL: silent on success; a failure is a FABRT_EVENT_ERROR and fails the next flush,
	 * whose callback also returns the buffer. */
	fabrt_done_fn done;
	void *arg;
	uint32_t flags;
	uint32_t timeout_ms; /**< From the call; then it is cancelled, with -ETIMEDOUT. 0: never. */
	uint64_t notify;     /**< With FABRT_NOTIFY: the event's value. */
	fabrt_ticket_t *ticket; /**< If set, receives a handle for fabrt_cancel. */
	uint64_t reserved[3];
} fabrt_op_t;

/** Ends an operation early, with -ECANCELED unless it finished first.
 *
 * A send, call or atomic ends on the next turn. If it has left (in_doubt) it may still take effect,
 * in its place in the order, and flush and fence still wait for that.
 * A write or read posts no more and ends when its posted pieces have drained, or the peer is
 * dropped; if the peer is still up, no more of its bytes land. A flush likewise waits for the
 * buffers that it returns. A cancelled connect drops the peer.
 * @retval -ENOENT The operation's callback has run.
 * @retval -EINVAL It is a deregister, which cannot be cancelled. */
FABRT_API int fabrt_cancel(fabrt_t *rt, fabrt_ticket_t ticket);

#ifdef __cplusplus
}
#endif
#endif
