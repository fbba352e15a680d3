/* A peer's life across the layers: its creation, its coming up, and its teardown. */
#ifndef FABRT_CORE_LIFECYCLE_H
#define FABRT_CORE_LIFECYCLE_H

#include "core/runtime.h"

void peers_open(fabrt_t *rt);
/* Starts the teardown of every peer. */
void peers_drop_all(fabrt_t *rt);
/* Every peer has been freed. */
void peers_close(fabrt_t *rt);

/* Each creates a peer, which has peer_timeout_ms to come up. */
int peer_connect(fabrt_t *rt, const char *address, const fabrt_op_t *options, struct peer **made);
/* On success, takes @control, on which the dialler has proved the secret. */
int peer_accept(fabrt_t *rt, struct control *control, struct peer **made);

#endif
