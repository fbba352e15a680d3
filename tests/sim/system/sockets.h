/* The control sockets behind peer/socket.h.
 *
 * Every port of a host leads to its one listener, and a connection comes from the port that it
 * dialled. So a port of its own for each fabrt_connect tells both sides which one it is. */
#ifndef SIM_SYSTEM_SOCKETS_H
#define SIM_SYSTEM_SOCKETS_H

#include "peer/socket.h"

void sockets_reset(void);
/* The connections between two hosts carry nothing more, until keepalive ends them. With a chance of
 * @percent, an end is reset at once. */
void sockets_cut(unsigned host, unsigned other_host, unsigned percent);

#endif
