/* Diagnostics: the library's version, what a host offers, and how a peer is connected. */
#ifndef FABRT_INFO_H
#define FABRT_INFO_H

#include <fabrt/op.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The version of these headers. */
#define FABRT_VERSION_MAJOR 0
#define FABRT_VERSION_MINOR 2
#define FABRT_VERSION_PATCH 0

/** Returns the version of the library that is running, such as "1.2.3". */
FABRT_API const char *fabrt_version(void);

/** The kinds of finding. Later versions may add kinds, and callers must ignore unknown ones. */
enum {
	FABRT_FOUND_LIBRARY = 1,
	FABRT_FOUND_REACTOR,
	FABRT_FOUND_PROVIDER,
	/** A NIC of the provider that was reported most recently. */
	FABRT_FOUND_NIC,
	/** A setting, with the value that a runtime would use. */
	FABRT_FOUND_SETTING,
	/** A FABRT_ environment variable that is set. Its status is -ENOENT if fabrt knows no such
	 * variable, and -ECANCELED if env=0 leaves it out. */
	FABRT_FOUND_VARIABLE,
	/** An accelerator, named like "cuda:0" or "gaudi". It has FABRT_NATIVE_DEVICES if its
	 * driver lets NICs access its memory. If a driver cannot list its devices, the finding
	 * names the driver and has a status. fabrt sees a Gaudi only if the process has acquired
	 * it. Otherwise a status of 0 for "gaudi" means only that libSynapse.so is loaded: the host
	 * may have no device, and the finding's detail says that fabrt has looked for none. */
	FABRT_FOUND_DEVICE,
};

/** What a provider or NIC does natively. fabrt emulates the rest, with the same semantics. */
enum {
	/** Writes and reads. Without this flag, their data is copied through frames. */
	FABRT_NATIVE_RMA = 1 << 0,
	/** Access to accelerator memory. Without this flag, such memory is staged through host
	 * buffers. */
	FABRT_NATIVE_DEVICES = 1 << 1,
	/** Waking a sleeping event loop through an fd. Without this flag, fabrt polls the rail. */
	FABRT_NATIVE_WAKE = 1 << 2,
};

/** One result of fabrt_survey. A string that does not apply is empty. The struct is valid only
 * during the callback, and may grow at its end. */
typedef struct fabrt_finding {
	uint32_t kind; /**< FABRT_FOUND_* */
	int status;    /**< 0 if a runtime could use this item; otherwise it is skipped. */
	/** If status is not 0, one line that says why. For a device whose status is 0, what fabrt
	 * has not checked. */
	const char *detail;
	/** Except for a library or a device, the name as the settings accept it. */
	const char *name;
	/** For a library: the version that is running or, if the library cannot report that, the
	 * version that fabrt was built against. */
	const char *version;
	const char *endpoint; /**< For a provider: "msg" or "rdm". */
	/** For a NIC or a device: its PCI address, such as "0000:3b:00.0", if known. */
	const char *pci;
	/* The remaining fields apply to a provider, NIC or device whose status is 0. */
	uint32_t native; /**< FABRT_NATIVE_* */
	int pins;	 /**< 1 if regions count against RLIMIT_MEMLOCK, otherwise 0. */
	/** With FABRT_NATIVE_RMA: the size of the smallest segment of a registered region that
	 * is transferred natively. */
	size_t native_from;
	/** One line that says why device memory is staged. With FABRT_NATIVE_DEVICES, it says which
	 * kinds are staged all the same, if any are. */
	const char *why_staged;
	/** For a setting: its value, which is empty if the setting has none, and "(withheld)" for a
	 * secret. */
	const char *value;
	const char *source; /**< For a setting: "default", "options" or "environment". */
} fabrt_finding_t;

typedef void (*fabrt_finding_fn)(void *arg, const fabrt_finding_t *finding);

/** Reports what fabrt_open would find with these @p options and the current environment. Before
 * returning, calls @p fn for each library, variable, setting, reactor, provider, NIC and device.
 * Within a kind, usable items are reported in order of preference. fabrt_survey asks only the
 * device drivers that the process has loaded, and initialises none.
 *
 * fabrt_survey needs no runtime, and succeeds even if no provider is usable. It may block,
 * because it opens each NIC to learn the NIC's capabilities. On failure, @p fn has been called
 * with whatever could be found out.
 * @retval -EINVAL A key is unknown or a value is invalid. fabrt_error names it. */
FABRT_API int fabrt_survey(const char *options, fabrt_finding_fn fn, void *arg);

/** What two runtimes have negotiated. The struct is valid only during the callback, and may grow
 * at its end. */
typedef struct fabrt_connection {
	const char *provider;
	const char *endpoint;  /**< "msg" or "rdm". */
	const uint32_t *rails; /**< This side's rails, numbered as in events and counters. */
	size_t rail_count;
	size_t far_rail_count; /**< The number of rails that the peer has. */
	size_t link_count;     /**< The number of links that are up now. More open on demand. */
	/** On the side that connected: one line that says which preferred providers are not used,
	 * and why. Empty if there are none, and on the side that listened. */
	const char *fallback;
	/** The other side's `name` setting, which its proof of the secret covers. The name may hold
	 * any byte but NUL. It is empty if the other side has none, or has wire version 1. */
	const char *name;
	/** A random number that the other side chose in fabrt_open. Two connections with the same
	 * id lead to the same runtime, and a new id at an old address means a restart. 0 if the
	 * other side has wire version 1. */
	uint64_t runtime_id;
	int outgoing; /**< 1 if this side connected, and 0 if it listened. */
} fabrt_connection_t;

typedef void (*fabrt_connection_fn)(void *arg, const fabrt_connection_t *connection);

/** Describes the connection to @p peer by calling @p fn once, before returning. On failure,
 * @p fn is not called.
 * @retval -EINPROGRESS The peer is not up yet.
 * @retval -ENOTCONN    The peer is gone. */
FABRT_API int fabrt_peer_describe(fabrt_t *rt, fabrt_peer_t peer, fabrt_connection_fn fn,
				  void *arg);

/** Pings a peer. The callback runs when the peer's event loop has answered. Every runtime
 * answers pings, without running a handler or touching any registered memory. A ping travels
 * like a send and is ordered with sends, so it waits while the other side has paused this
 * connection.
 * @retval -EAGAIN   The peer's queue is full; FABRT_EVENT_WRITABLE follows.
 * @retval -ENOTCONN The peer is gone. */
FABRT_API int fabrt_ping(fabrt_t *rt, fabrt_peer_t peer, const fabrt_op_t *op);

#ifdef __cplusplus
}
#endif
#endif
