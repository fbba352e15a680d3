/* Diagnostics: the version, what a host offers, and how a peer is reached. */
#ifndef FABRT_INFO_H
#define FABRT_INFO_H

#include <fabrt/op.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The version of these headers. */
#define FABRT_VERSION_MAJOR 0
#define FABRT_VERSION_MINOR 1
#define FABRT_VERSION_PATCH 0

/** The version of the library that is running, as in "1.2.3". */
FABRT_API const char *fabrt_version(void);

/** Callers pass over kinds that they do not know. */
enum {
	FABRT_FOUND_LIBRARY = 1,
	FABRT_FOUND_REACTOR,
	FABRT_FOUND_PROVIDER,
	/** One of the provider that was reported last. */
	FABRT_FOUND_NIC,
};

/** What a provider or NIC does by itself. fabrt emulates the rest, with the same meaning. */
enum {
	/** Writes and reads; else they are copied through messages. */
	FABRT_NATIVE_RMA = 1 << 0,
	/** It reaches accelerators' memory; else that is staged through the host's. */
	FABRT_NATIVE_DEVICES = 1 << 1,
	/** It wakes a loop that sleeps; else it is polled. */
	FABRT_NATIVE_WAKE = 1 << 2,
};

/** Valid during the callback; may grow at its end. A text that does not apply is empty. */
typedef struct fabrt_finding {
	uint32_t kind;	      /**< FABRT_FOUND_* */
	int status;	      /**< 0 if a runtime could use it; else it is passed over. */
	const char *detail;   /**< With a status, one line: why. */
	const char *name;     /**< But for a library, as the settings take it. */
	const char *version;  /**< Library: the one that runs or, if it cannot say, was built on. */
	const char *endpoint; /**< Provider: "msg" or "rdm". */
	const char *pci;      /**< NIC: as in "0000:3b:00.0", if that is known. */
	/* Of a provider or NIC without a status: */
	uint32_t native;    /**< FABRT_NATIVE_* */
	int pins;	    /**< 1 if regions count against RLIMIT_MEMLOCK, else 0. */
	size_t native_from; /**< The smallest segment of a region that FABRT_NATIVE_RMA takes. */
} fabrt_finding_t;

typedef void (*fabrt_finding_fn)(void *arg, const fabrt_finding_t *finding);

/** Calls @p fn at once for each library, reactor, provider and NIC that fabrt_open would meet with
 * these @p options and this environment. Those of a kind that can be used come best first. Needs no
 * runtime, and succeeds even if no provider can be used. May block: it opens each NIC, to learn
 * what that can do. On failure @p fn has had what could be learnt.
 * @retval -EINVAL An unknown key or a bad value, which fabrt_error names. */
FABRT_API int fabrt_survey(const char *options, fabrt_finding_fn fn, void *arg);

/** What two runtimes have agreed on. Valid during the callback; may grow at its end. */
typedef struct fabrt_connection {
	const char *provider;
	const char *endpoint;  /**< "msg" or "rdm". */
	const uint32_t *rails; /**< This side's, as events and counters number them. */
	size_t rail_count;
	size_t far_rail_count; /**< How many the other side has. */
	size_t link_count;     /**< How many links are up now; more open as they are needed. */
} fabrt_connection_t;

typedef void (*fabrt_connection_fn)(void *arg, const fabrt_connection_t *connection);

/** Calls @p fn once, at once. On failure it has not been called.
 * @retval -EINPROGRESS The peer is not up yet.
 * @retval -ENOTCONN    It is gone. */
FABRT_API int fabrt_peer_describe(fabrt_t *rt, fabrt_peer_t peer, fabrt_connection_fn fn,
				  void *arg);

/** Done when the peer's loop has answered, which it does for any runtime: no handler runs there,
 * and no memory is touched. It takes the way of a send, and its place in their order, so it
 * waits while the other side has paused this peer.
 * @retval -EAGAIN   The peer's queue is full; FABRT_EVENT_WRITABLE follows.
 * @retval -ENOTCONN The peer is gone. */
FABRT_API int fabrt_ping(fabrt_t *rt, fabrt_peer_t peer, const fabrt_op_t *op);

#ifdef __cplusplus
}
#endif
#endif
