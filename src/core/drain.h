/* fabrt_drain, on the side that drains and on its peers. enum drain_stage has the stages.
 *
 * The draining side tells each peer of each stage, in the answer lane. So the record of the first
 * stage follows the answers to all messages that a handler has seen, and the peer knows that the
 * others have had no effect. After the record of the second stage, the peer disconnects as soon as
 * its own operations have ended. That shows the draining side that every answer has arrived.
 *
 * A peer of wire version 1 knows neither record. Its messages are refused one by one, and the
 * draining side disconnects when the peer has acked the answers. */
#ifndef FABRT_CORE_DRAIN_H
#define FABRT_CORE_DRAIN_H

#include "peer/peer.h"

/* The caller closes the listening sockets. */
int drain_start(struct peers *peers, const fabrt_op_t *options);

/* Call at the start of each send task, if peer_is_draining. May drop the peer. */
void drain_advance(struct peer *peer);
/* Packs the records of the stages of which the peer has not been told. */
void drain_tell(struct peer *peer);
/* Handles a RECORD_DRAINING or RECORD_DRAINED. */
void drain_handle_record(struct peer *peer, const struct record *record);
/* Call when a peer has been freed. */
void drain_check_soon(struct peers *peers);

#endif
