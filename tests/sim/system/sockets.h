/* The control sockets behind peer/socket.h.
 *
 * Every port of a host leads to the host's one listener, and a connection's source port equals the
 * port that it dials. The model dials a new port for each fabrt_connect, so the port identifies the
 * connection on both sides. */
#ifndef SIM_SYSTEM_SOCKETS_H
#define SIM_SYSTEM_SOCKETS_H

#include "core/config.h"
#include "peer/socket.h"

struct handshake_outcome {
	uint16_t port;			 /* of the control connection */
	const struct provider *provider; /* that the listener has chosen */
};

void sockets_reset(void);
/* Finds the running host's control connection whose welcome has named @peer. A link's token names
 * the same id, so the simulation learns from the wire alone which connection a link belongs to. */
struct handshake_outcome sockets_find_handshake(uint64_t peer);
/* The connections between two hosts carry nothing more, and end when keepalive times out. Each end
 * is reset at once with a chance of @percent. */
void sockets_cut(unsigned host, unsigned other_host, unsigned percent);

#endif
