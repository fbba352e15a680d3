/* The control sockets behind peer/socket.h.
 *
 * Every port of a host leads to its one listener, and a connection comes from the port that it
 * dialled. So a port of its own for each fabrt_connect tells both sides which one it is. */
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
/* The connections between two hosts carry nothing more, until keepalive ends them. With a chance of
 * @percent, an end is reset at once. */
void sockets_cut(unsigned host, unsigned other_host, unsigned percent);

#endif
