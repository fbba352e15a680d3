/* Handles, and the options and result that all operations share. */
#ifndef FABRT_OP_H
#define FABRT_OP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FABRT_API __attribute__((visibility("default")))

typedef struct fabrt fabrt_t;

/** A connection to another runtime. Using a stale handle fails with -ENOTCONN. */
typedef struct {
	uint64_t id;
} fabrt_peer_t;

/** A region or window. Using a stale handle fails with -ENOENT. */
typedef struct {
	uint64_t id;
} fabrt_mem_t;

/** An incoming call that has not been replied to. Using a stale handle fails with -ENOENT. */
typedef struct {
	uint64_t id;
} fabrt_request_t;

/** An operation whose callback has not run yet. Using a stale handle fails with -ENOENT. */
typedef struct {
	uint64_t id;
} fabrt_ticket_t;

/** The outcome of an operation, or the details of an event. The struct is valid only during the
 * callback, and may grow at its end. */
typedef struct fabrt_result {
	fabrt_t *rt;
	int status; /**< 0, or a negative errno value. */
	/** On failure: 0 if the operation certainly had no effect on the peer, otherwise 1. */
	int in_doubt;
	/** On failure: one line that says what failed, with which peer, and why. */
	const char *detail;
	fabrt_peer_t peer;
	void *peer_data; /**< The value given to fabrt_peer_attach. */
	void *op_arg;	 /**< The operation's arg. */
	/** For an atomic, the old value. For a call, the reply's code. For fabrt_ready, the
	 * poll(2) events. */
	uint64_t value;
	const void *data; /**< For a call, the reply's data, 8-byte aligned. */
	size_t len;
	fabrt_request_t request; /**< For FABRT_EVENT_GIVEN_UP, the request concerned. */
	uint64_t bytes;		 /**< For a write or read that has succeeded, its total length. */
	/** For a write or read of 64 KiB or more, whatever its status: the time from its submission
	 * to its end. That includes any wait in a queue, but not the wait for the callback. */
	uint64_t elapsed_ns;
} fabrt_result_t;

typedef void (*fabrt_done_fn)(void *arg, const fabrt_result_t *result);

/** Flags for operations on a peer. A flag that does not apply to an operation fails with
 * -EINVAL. */
enum {
	/** The operation starts only after every earlier write, read, send and atomic on this
	 * peer has taken effect, and every earlier call has reached its handler. If one of those
	 * fails in the meantime, or if an earlier failure has yet to be reported by a flush, the
	 * fenced operation ends with -ECANCELED and has no effect. */
	FABRT_FENCE = 1 << 0,
	/** For writes. As long as the peer stays up, the target gets exactly one
	 * FABRT_EVENT_NOTIFY. The event comes after the last byte has arrived, and before
	 * anything that the writer submits after the write's callback.
	 *
	 * If the write fails, even before it has started, the event has a non-zero status, and
	 * the writer's callback may run before the event. If the event's status is 0, all the
	 * data has arrived, even if the writer's callback reports a failure with in_doubt. */
	FABRT_NOTIFY = 1 << 1,
	/** For writes: a hint to favour packet rate. Providers that do not support the hint
	 * ignore it, and so do reads, messages, atomics and flushes. */
	FABRT_HIGH_PPS = 1 << 2,
	/** The operation does not wait for the peer beyond its timeout_ms. If a write, read or
	 * flush cannot return its buffers then (see fabrt_cancel), fabrt drops the peer to get them
	 * back, even a peer that is merely slow. The status is -ETIMEDOUT either way. The peer's
	 * other operations and its FABRT_EVENT_PEER_DOWN get -ECONNABORTED. */
	FABRT_HARD_TIMEOUT = 1 << 3,
	/** For fabrt_connect: waits for a server that is not there yet. After a refusal, an unknown
	 * host name or peer_timeout_ms of silence, fabrt tries again, with backoff and jitter.
	 * Operations on the peer are queued meanwhile. The connect ends with -ETIMEDOUT at the
	 * operation's timeout, and without a timeout it goes on for ever.
	 *
	 * A failure that needs other settings, such as a wrong secret, still ends the connect at
	 * once. A peer that has been up is never connected again. */
	FABRT_WAIT_FOR_READY = 1 << 4,
	/** A failure also fails the next flush, and cancels fenced operations until then, as if the
	 * operation had no callback. Use it while another thread steps: the callback may then run
	 * before the fence or flush has been submitted. A flush ignores the flag. */
	FABRT_STICKY_FAILURE = 1 << 5,
};

/** The options of one operation. Passing NULL is the same as passing a zeroed struct. */
typedef struct fabrt_op {
	/** The callback. If it is NULL, success is not reported. A failure is then reported as a
	 * FABRT_EVENT_ERROR and also fails the next flush. The operation's buffer may be reused
	 * once that flush's callback runs. */
	fabrt_done_fn done;
	void *arg;
	uint32_t flags; /**< FABRT_FENCE and the other flags above. */
	/** The operation is cancelled with -ETIMEDOUT if it has not ended this long after it was
	 * submitted. 0 means no timeout. */
	uint32_t timeout_ms;
	uint64_t notify;	/**< With FABRT_NOTIFY, the value of the target's event. */
	fabrt_ticket_t *ticket; /**< If not NULL, receives a handle for fabrt_cancel and `after`. */
	uint64_t reserved[2];
	/** Chains a send, call, ping, atomic, write or read to another operation of this runtime,
	 * which may be on another peer. Zero means no chain, and other operations need zero.
	 *
	 * The chained operation starts when the other one has succeeded, and only then takes its
	 * place in the order. Until then no other operation, fence or flush waits for it. If the
	 * other one fails, the chained operation ends with -ECANCELED and has no effect. Its
	 * timeout and the queue limits apply from its submission. A stale ticket fails the
	 * submission with -ENOENT.
	 *
	 * So a flush returns the buffer of a chained write or read only if that had started before
	 * the flush was submitted. Give such an operation a callback.
	 *
	 * While another thread steps, a ticket can become stale at any moment. -ENOENT then means
	 * that the other operation's callback has run or is running, and that has the outcome. */
	fabrt_ticket_t after;
} fabrt_op_t;

/** Cancels an operation. Its callback reports -ECANCELED, unless the operation finishes first.
 *
 * A send, call or atomic ends in the next turn of the loop. If it has already been sent, the
 * result has in_doubt set, and the operation may still take effect at its position in the submit
 * order. Flushes and fences still wait for that.
 *
 * A write or read posts no more pieces. A read that travels in frames or on the local rail ends in
 * the next turn, and fabrt discards the data that is still on its way. Flushes and fences wait for
 * that data. Any other write or read ends when the pieces already posted have completed, or when
 * the peer is dropped. If the peer is still up at the callback, no more of the operation's bytes
 * arrive afterwards.
 *
 * A flush likewise ends only when the earlier writes and reads that have no callback have
 * stopped using their buffers. Cancelling a connect drops the peer.
 * @retval -ENOENT The operation's callback has already run.
 * @retval -EINVAL The operation is a deregister, which cannot be cancelled. */
FABRT_API int fabrt_cancel(fabrt_t *rt, fabrt_ticket_t ticket);

#ifdef __cplusplus
}
#endif
#endif
