/* Connections to peers. On every provider, an address is "host:port" or "[v6]:port". Once a peer
 * is up, the side that connected and the side that listened can do the same things. */
#ifndef FABRT_PEER_H
#define FABRT_PEER_H

#include <fabrt/op.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Listens for peers at @p address. Port 0 lets the system choose a free port. May block while a
 * host name is resolved.
 * @return The port number.
 * @retval -EINVAL     The address is malformed.
 * @retval -EADDRINUSE Another socket listens there.
 * @retval -EACCES     The address is not a loopback address, and neither a secret nor
 *                     allow_anyone=1 is set. */
FABRT_API int fabrt_listen(fabrt_t *rt, const char *address);

/** Stops listening on @p port. Peers that are already connected stay connected.
 * @retval -ENOENT This runtime is not listening on @p port. */
FABRT_API int fabrt_unlisten(fabrt_t *rt, int port);

/** Connects to @p address and creates a new peer. The handle can be used immediately: operations
 * are queued until the peer is up, and fail if the connection fails.
 *
 * The callback may report -ECONNREFUSED (nothing listens at the address), -EHOSTUNREACH (the
 * host name is unknown), -EHOSTDOWN (the peer did not come up within peer_timeout_ms), -EACCES
 * (the secrets differ), -EBUSY (the other side has reached max_peers), -ENODEV (the two sides have
 * no provider in common), -EPROTONOSUPPORT (they have no wire version in common) or -EPROTO (the
 * other side is not fabrt). With FABRT_WAIT_FOR_READY, a server that is not there yet is tried
 * again instead.
 * @retval -EINVAL The address is malformed.
 * @retval -EBUSY  This runtime has reached max_peers. */
FABRT_API int fabrt_connect(fabrt_t *rt, const char *address, fabrt_peer_t *peer,
			    const fabrt_op_t *op);

/** Drops the peer. Outstanding operations end with -ECANCELED, so call fabrt_flush first to
 * deliver them. */
FABRT_API int fabrt_disconnect(fabrt_t *rt, fabrt_peer_t peer);

/** Shuts a server down without losing work. Stops listening, and tells each peer to start nothing
 * new here. From this call on, no handler runs. A peer's sends, calls and atomics that have not
 * taken effect, and all its later ones, fail there with -ESHUTDOWN and in_doubt 0, even during a
 * pause. So the peer can safely repeat them elsewhere.
 *
 * Open requests still need fabrt_reply. Until the last is answered and this side's own operations
 * on peers have ended, writes and reads work in both directions, and this side may submit any
 * operation. After that, new operations on either side end with -ESHUTDOWN, and each peer
 * disconnects once its earlier operations have ended and it has every answer. On both sides,
 * FABRT_EVENT_PEER_DOWN then has the status -ESHUTDOWN.
 *
 * The callback runs after the last FABRT_EVENT_PEER_DOWN. At the operation's timeout, or on
 * fabrt_cancel, the remaining peers are dropped, and the callback reports -ETIMEDOUT or
 * -ECANCELED. Until the callback, fabrt_listen and fabrt_connect fail with -ESHUTDOWN. Afterwards
 * the runtime may be closed or used again.
 * @retval -EALREADY A drain is in progress. */
FABRT_API int fabrt_drain(fabrt_t *rt, const fabrt_op_t *op);

/** Calls @p fn, before returning, for each peer that is up and has had its FABRT_EVENT_PEER_UP. The
 * order is unspecified. @p fn may submit operations and disconnect peers, but must not step or
 * close the runtime. */
FABRT_API int fabrt_peers(fabrt_t *rt, void (*fn)(void *arg, fabrt_peer_t peer, void *peer_data),
			  void *arg);

/** Like fabrt_stats, for one peer: "tx_bytes", "rx_bytes", "ops.outstanding", "ops.failed",
 * "rtt_us" and more, which docs/settings.md lists. The byte counters cover messages, writes and
 * reads, whichever side began them. Works until the peer's FABRT_EVENT_PEER_DOWN has been
 * delivered.
 * @retval -ENOTCONN The peer is gone. */
FABRT_API int fabrt_peer_stats(fabrt_t *rt, fabrt_peer_t peer,
			       void (*fn)(void *arg, const char *name, uint64_t value), void *arg);

/** Sets the peer_data field of this peer's results, messages and events. */
FABRT_API int fabrt_peer_attach(fabrt_t *rt, fabrt_peer_t peer, void *peer_data);

/** Writes the peer's address to @p text as "host:port". Works until the peer's
 * FABRT_EVENT_PEER_DOWN has been delivered.
 * @retval -ENOSPC The address does not fit in @p size bytes. */
FABRT_API int fabrt_peer_address(fabrt_t *rt, fabrt_peer_t peer, char *text, size_t size);

/** Makes fabrt drop the peer after @p timeout_ms of silence, even if nothing is waiting for the
 * peer. A timeout of 0 turns the watch off. */
FABRT_API int fabrt_peer_watch(fabrt_t *rt, fabrt_peer_t peer, uint32_t timeout_ms);

/** Flushes the operations on this peer. The callback runs when every earlier write, read, send,
 * atomic and reply has ended, and every earlier call has reached its handler. This covers all
 * rails, and both native and emulated transfers. The callback reports the first failure among
 * the operations that the flush waited for, or an earlier failure of an operation without a
 * callback that no flush has reported yet.
 *
 * A flush never fails with -EAGAIN. FABRT_FENCE has no additional effect on a flush. */
FABRT_API int fabrt_flush(fabrt_t *rt, fabrt_peer_t peer, const fabrt_op_t *op);

#ifdef __cplusplus
}
#endif
#endif
