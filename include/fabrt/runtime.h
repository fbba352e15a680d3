/* The runtime: its life, its loop, timers, events and counters. */
#ifndef FABRT_RUNTIME_H
#define FABRT_RUNTIME_H

#include <fabrt/op.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Opens a runtime. @p options is "key=value key=value", or NULL; FABRT_<KEY> in the environment
 * overrides a key. On failure *rt is NULL.
 * @retval -EINVAL  An unknown key or a bad value, which fabrt_error names.
 * @retval -ENOTSUP A valid setting that this version cannot honour.
 * @retval -ENODEV  libfabric does not offer the provider, or for auto any. */
FABRT_API int fabrt_open(fabrt_t **rt, const char *options);

/** Ends what is outstanding, posts included, with -ECANCELED, delivers each PEER_DOWN and frees
 * all. Calls that would start work get -ESHUTDOWN meanwhile. Waits for no peer: flush first.
 * NULL is fine. A forked child cannot use its parent's runtime (-ESHUTDOWN); closing it there does
 * nothing. */
FABRT_API int fabrt_close(fabrt_t *rt);

/** One line on why this thread's last failing call failed. */
FABRT_API const char *fabrt_error(void);

/** Turns the loop. Returns 0 once for each fabrt_stop, even one that came first. */
FABRT_API int fabrt_run(fabrt_t *rt);

/** Makes fabrt_run return. Safe from any thread and in a signal handler. */
FABRT_API void fabrt_stop(fabrt_t *rt);

/** One bounded turn. Waits up to @p timeout_ms (-1: no limit) for work.
 * @return The callbacks run; 0 also after work that needs none, or a signal. */
FABRT_API int fabrt_step(fabrt_t *rt, int timeout_ms);

/** For another event loop: when this fd is readable, call fabrt_step(rt, 0). That is all there is
 * to it, level- or edge-triggered; it covers timers and operations submitted outside a callback.
 * The fd stays the runtime's. With io_uring the host's own wait may return EINTR. */
FABRT_API int fabrt_fd(fabrt_t *rt);

/** Runs @p done on the runtime's thread. Safe from any thread; one thread's posts run in order. */
FABRT_API int fabrt_post(fabrt_t *rt, fabrt_done_fn done, void *arg);

/** Ends once @p microseconds have passed. */
FABRT_API int fabrt_after(fabrt_t *rt, uint64_t microseconds, const fabrt_op_t *op);

/** Ends, once, when @p fd is ready; the result's value has the poll(2) events. Cancel it before
 * closing the fd.
 * @retval -EBADF The fd is not open. */
FABRT_API int fabrt_ready(fabrt_t *rt, int fd, short poll_events, const fabrt_op_t *op);

/** Listeners ignore events that they do not know. */
typedef enum {
	/** On both sides, before any of the peer's messages. */
	FABRT_EVENT_PEER_UP = 1,
	/** Once for each PEER_UP, after the peer's last callback; also after fabrt_disconnect. The
	 * status says why. The peer touches no memory here any more, unless in_doubt (it held a
	 * NIC's keys on a connectionless rail): then only fabrt_deregister of the whole region
	 * shuts it out. */
	FABRT_EVENT_PEER_DOWN,
	/** What a peer refused with -EAGAIN would now fit. */
	FABRT_EVENT_WRITABLE,
	/** value: the writer's op->notify; with a status if the write was cut short. */
	FABRT_EVENT_NOTIFY,
	/** An operation without a callback failed. */
	FABRT_EVENT_ERROR,
	/** A link from this rail to the peer has failed, and its work has moved to the others.
	 * value: the rail's index. */
	FABRT_EVENT_RAIL_DOWN,
	/** That rail carries the peer's work again. */
	FABRT_EVENT_RAIL_UP,
	/** The caller of an unanswered call has cancelled it, or timed out, as the status says. At
	 * most once for a request, which still needs its reply. op_arg is from
	 * fabrt_request_attach. A caller that dies gives only PEER_DOWN. */
	FABRT_EVENT_GIVEN_UP,
} fabrt_event_t;

typedef void (*fabrt_event_fn)(void *arg, fabrt_event_t event, const fabrt_result_t *result);

/** Adds a listener. Listeners hear each event in the order in which they were added. */
FABRT_API int fabrt_on_event(fabrt_t *rt, fabrt_event_fn fn, void *arg);

/** Removes a listener, at once.
 * @retval -ENOENT No listener has this @p fn and @p arg. */
FABRT_API int fabrt_off_event(fabrt_t *rt, fabrt_event_fn fn, void *arg);

/** Calls @p fn at once for each counter, such as "ops.emulated" or "rail.0.tx_bytes". */
FABRT_API int fabrt_stats(fabrt_t *rt, void (*fn)(void *arg, const char *name, uint64_t value),
			  void *arg);

#ifdef __cplusplus
}
#endif
#endif
