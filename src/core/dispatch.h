/* Moves records between a peer's channel and the layers that own them: am, rma and the paths. */
#ifndef FABRT_CORE_DISPATCH_H
#define FABRT_CORE_DISPATCH_H

#include "peer/peer.h"

/* The completion callback of every receive. */
void dispatch_on_frame(struct post *post, size_t len);
/* Dispatches the records that have arrived, until the time slice ends. */
void dispatch_received(struct peer *peer);
/* Like dispatch_received, for a peer that is about to be dropped. Returns false if the time slice
 * has ended first. */
bool dispatch_drain(struct peer *peer);
/* This side is leaving: sends the answers and acks that it can still send. */
void dispatch_final_send(struct peer *peer);

/* The functions of peer->send_task and peer->receive_task. */
void dispatch_send_task(struct task *task);
void dispatch_receive_task(struct task *task);
void dispatch_handler_task(struct task *task);

#endif
