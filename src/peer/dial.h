/* The side that connects: finds the address, leads the handshake and opens the link. */
#ifndef FABRT_PEER_DIAL_H
#define FABRT_PEER_DIAL_H

#include "peer/peer.h"

int peer_dial(struct peers *peers, const char *text, const fabrt_op_t *options, struct peer **made);

#endif
