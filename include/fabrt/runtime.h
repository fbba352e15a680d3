/* The runtime: opening and closing, the event loop, timers, events and counters. */
#ifndef FABRT_RUNTIME_H
#define FABRT_RUNTIME_H

#include <fabrt/op.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Opens a runtime. @p options holds settings as "key=value key=value", or is NULL. The
 * environment variable FABRT_<KEY> overrides a setting, unless the options have env=0.
 * docs/settings.md lists the settings. On failure, *rt is NULL.
 * @retval -EINVAL  A key is unknown or a value is invalid. fabrt_error names it.
 * @retval -ENOTSUP The provider cannot carry fabrt's frames.
 * @retval -ENODEV  The provider or a NIC that the settings name is not available. */
FABRT_API int fabrt_open(fabrt_t **rt, const char *options);

/** Closes a runtime. Every outstanding operation and every pending fabrt_post ends with
 * -ECANCELED, each peer's FABRT_EVENT_PEER_DOWN is delivered, and all resources are freed. While
 * this is in progress, functions that would start new work fail with -ESHUTDOWN.
 *
 * fabrt_close does not wait for any peer, so call fabrt_flush first to deliver outstanding
 * operations. @p rt may be NULL. A forked child cannot use its parent's runtime: functions fail
 * there with -ESHUTDOWN, and fabrt_close does nothing. */
FABRT_API int fabrt_close(fabrt_t *rt);

/** Returns one line that explains the most recent failure of a fabrt function on this thread. A
 * function that succeeds leaves the line as it is, and so does an operation that fails later. */
FABRT_API const char *fabrt_error(void);

/** Makes a copy of @p why this thread's fabrt_error. This is for adapters and language bindings,
 * which report their own failures as fabrt does. */
FABRT_API void fabrt_set_error(const char *why);

/** Runs the event loop until fabrt_stop is called, and then returns 0. Each fabrt_stop ends one
 * fabrt_run, even if fabrt_stop was called before fabrt_run. */
FABRT_API int fabrt_run(fabrt_t *rt);

/** Makes fabrt_run return. Safe to call from any thread and from a signal handler. */
FABRT_API void fabrt_stop(fabrt_t *rt);

/** Turns the event loop until it has done some work, or until @p timeout_ms have passed. 0 means
 * one turn without waiting, and -1 means no limit. A step does a bounded amount of work.
 * @return The number of callbacks that ran. The number is also 0 if the work needed no callback,
 *         or if a signal interrupted the wait. */
FABRT_API int fabrt_step(fabrt_t *rt, int timeout_ms);

/** Returns an fd for embedding the runtime in another event loop. Call fabrt_step(rt, 0)
 * whenever the fd is readable. Nothing else is needed, whether the fd is watched level-triggered
 * or edge-triggered. The fd also signals timers, and operations submitted outside a callback.
 *
 * With progress=thread, the fd signals only what needs a step: operations that have ended,
 * messages, events and fabrt_stop.
 *
 * The runtime owns the fd. From the first call on, the runtime waits through epoll. */
FABRT_API int fabrt_fd(fabrt_t *rt);

/** Schedules @p done to run on the thread that steps. Safe to call from any thread. Functions
 * posted by the same thread run in the order in which they were posted. */
FABRT_API int fabrt_post(fabrt_t *rt, fabrt_done_fn done, void *arg);

/** Starts a timer. The callback runs after @p microseconds have passed. */
FABRT_API int fabrt_after(fabrt_t *rt, uint64_t microseconds, const fabrt_op_t *op);

/** Watches @p fd. The callback runs once, when the fd is ready, with the poll(2) events in the
 * result's value. Cancel the operation before closing the fd.
 * @retval -EBADF The fd is not open. */
FABRT_API int fabrt_ready(fabrt_t *rt, int fd, short poll_events, const fabrt_op_t *op);

/** Later versions may add events. An event listener must ignore events that it does not know. */
typedef enum {
	/** A peer is connected. Both sides get this event, before any message from the peer. */
	FABRT_EVENT_PEER_UP = 1,
	/** A peer is gone, and the status says why. The event comes once for each
	 * FABRT_EVENT_PEER_UP, after the peer's last callback, and also after fabrt_disconnect.
	 *
	 * The peer can no longer access this process's memory, unless in_doubt is set. in_doubt
	 * means that the peer held a NIC's rkeys on a connectionless rail. Only fabrt_deregister
	 * of the whole region then ends the peer's access. */
	FABRT_EVENT_PEER_DOWN,
	/** The peer's queue now has room for an operation that was refused with -EAGAIN. A full
	 * queue still takes one write or read at a time. If the event comes for that reason, a
	 * refused message or atomic may be refused again, and gets a later event. */
	FABRT_EVENT_WRITABLE,
	/** A peer's write with FABRT_NOTIFY has ended. value is the writer's op->notify. The
	 * status is non-zero if the write failed. */
	FABRT_EVENT_NOTIFY,
	/** An operation that has no callback has failed. The event has that operation's result. */
	FABRT_EVENT_ERROR,
	/** A link from one of this side's rails to the peer has failed, and its work has moved to
	 * other links. value is the rail's index. */
	FABRT_EVENT_RAIL_DOWN,
	/** A rail that was reported down is carrying the peer's traffic again. */
	FABRT_EVENT_RAIL_UP,
	/** The caller of an unanswered call has cancelled it or has timed out; the status says
	 * which. The event comes at most once for a request, and the request still needs
	 * fabrt_reply. op_arg is the value given to fabrt_request_attach. If the caller dies,
	 * there is only a FABRT_EVENT_PEER_DOWN. */
	FABRT_EVENT_GIVEN_UP,
} fabrt_event_t;

typedef void (*fabrt_event_fn)(void *arg, fabrt_event_t event, const fabrt_result_t *result);

/** Adds an event listener. Each event goes to the listeners in the order in which they were
 * added. */
FABRT_API int fabrt_on_event(fabrt_t *rt, fabrt_event_fn fn, void *arg);

/** Removes an event listener, with immediate effect. This does not wait for a listener that is
 * running on another thread.
 * @retval -ENOENT No listener has this @p fn and @p arg. */
FABRT_API int fabrt_off_event(fabrt_t *rt, fabrt_event_fn fn, void *arg);

/** The levels of fabrt_on_log, which match log=warn, log=info and log=debug. */
enum {
	FABRT_LOG_WARN = 1,
	FABRT_LOG_INFO,
	FABRT_LOG_DEBUG,
};

/** Sends this runtime's log to @p fn instead of stderr. A NULL @p fn restores stderr. The `log`
 * setting still chooses the level, and its default logs nothing. What fabrt_open itself logs goes
 * to stderr: fabrt_open_with_log avoids that.
 *
 * @p line has no prefix and no newline, and is valid only during the call. @p fn may run inside any
 * function of this runtime, including fabrt_close, and on the progress thread. It must not call
 * fabrt, and should not block. */
FABRT_API int fabrt_on_log(fabrt_t *rt, void (*fn)(void *arg, int level, const char *line),
			   void *arg);

/** Like fabrt_open followed by fabrt_on_log, but @p fn also gets what the opening logs. */
FABRT_API int fabrt_open_with_log(fabrt_t **rt, const char *options,
				  void (*fn)(void *arg, int level, const char *line), void *arg);

/** Calls @p fn for each counter, such as "ops.emulated" or "rail.0.tx_bytes", before returning. */
FABRT_API int fabrt_stats(fabrt_t *rt, void (*fn)(void *arg, const char *name, uint64_t value),
			  void *arg);

#ifdef __cplusplus
}
#endif
#endif
