/* Counts the bytes of native transfers, on both sides. A NIC serves a write or read without telling
 * the target's CPU, so the initiator reports those bytes to the target in traffic records. */
#ifndef FABRT_RMA_TRAFFIC_H
#define FABRT_RMA_TRAFFIC_H

#include "rma/rma.h"

/* A native piece of @len bytes has completed on @path. */
void traffic_count(struct path *path, size_t len, bool is_write);
/* Packs the unreported bytes if a report is due, and otherwise starts the timer for it. */
void traffic_report_if_due(struct peer *peer);
void traffic_report(struct peer *peer);
void traffic_handle_report(struct peer *peer, const struct record *record);

static inline bool traffic_is_unreported(const struct rma_peer *rma)
{
	return rma->traffic.is_unreported;
}

#endif
