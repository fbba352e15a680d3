/* Peers: "host:port" or "[v6]:port", on every provider. Once up, both sides are equal. */
#ifndef FABRT_PEER_H
#define FABRT_PEER_H

#include <fabrt/op.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Accepts peers at @p address; port 0 asks for any. May block on a name.
 * @return The port.
 * @retval -EACCES Beyond loopback, with neither a secret nor allow_anyone=1. */
FABRT_API int fabrt_listen(fabrt_t *rt, const char *address);

/** Stops accepting on @p port. Connected peers stay.
 * @retval -ENOENT This runtime does not listen there. */
FABRT_API int fabrt_unlisten(fabrt_t *rt, int port);

/** Makes a new peer, usable at once: operations queue until it is up, and fail with it.
 *
 * The callback may report -ECONNREFUSED (nobody listens), -EHOSTUNREACH (the name is unknown),
 * -EHOSTDOWN (not up within peer_timeout_ms), -EACCES (the secrets differ), -EBUSY (the other side
 * is at max_peers), -EPROTONOSUPPORT (no wire version in common) or -EPROTO (it is not fabrt).
 * @retval -EINVAL The address is malformed.
 * @retval -EBUSY  This runtime is at max_peers. */
FABRT_API int fabrt_connect(fabrt_t *rt, const char *address, fabrt_peer_t *peer,
			    const fabrt_op_t *op);

/** Drops the peer. Outstanding operations end with -ECANCELED; flush first to deliver them. */
FABRT_API int fabrt_disconnect(fabrt_t *rt, fabrt_peer_t peer);

/** Sets the peer_data of this peer's results, messages and events. */
FABRT_API int fabrt_peer_attach(fabrt_t *rt, fabrt_peer_t peer, void *peer_data);

/** Writes the peer's "host:port" to @p text. Works until its PEER_DOWN has been delivered.
 * @retval -ENOSPC It does not fit in @p size bytes. */
FABRT_API int fabrt_peer_address(fabrt_t *rt, fabrt_peer_t peer, char *text, size_t size);

/** Drops the peer when it is silent this long even if nothing waits on it. 0 turns that off. */
FABRT_API int fabrt_peer_watch(fabrt_t *rt, fabrt_peer_t peer, uint32_t timeout_ms);

/** Done when every earlier write, read, send, atomic and reply on this peer has ended, on every
 * rail, native or emulated, and every earlier call has reached its handler; with the first failure
 * among those it waited for. Never gets -EAGAIN. FABRT_FENCE adds nothing to it. */
FABRT_API int fabrt_flush(fabrt_t *rt, fabrt_peer_t peer, const fabrt_op_t *op);

#ifdef __cplusplus
}
#endif
#endif
