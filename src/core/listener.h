/* The listener's side of a connect: the listening sockets, and the handshake that turns a pending
 * connection into a peer. */
#ifndef FABRT_CORE_LISTENER_H
#define FABRT_CORE_LISTENER_H

#include "core/runtime.h"

/* For rails_open, with the runtime as the owner. */
extern const struct rail_events listener_rail_events;

void listeners_open(fabrt_t *rt);
void listeners_close(fabrt_t *rt);

/* Listens at the address in @text. Returns the port. */
int listener_add(fabrt_t *rt, const char *text);
int listener_remove(fabrt_t *rt, int port);

#endif
