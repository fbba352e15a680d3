/* The bandwidth of a simulated link. Each direction transmits its bytes in order, at one rate. */
#ifndef SIM_SYSTEM_BANDWIDTH_H
#define SIM_SYSTEM_BANDWIDTH_H

#include "system/endpoint.h"

void bandwidth_reset(void);
/* Queues bytes at an endpoint. Returns how long it takes until the last of them has left. */
uint64_t bandwidth_transmit(struct endpoint *from, size_t len);
/* When the last byte of data that any link has queued so far leaves. Probes are not data. */
uint64_t bandwidth_busy_until(void);
/* The progress of struct rail_ops. */
bool bandwidth_progress(struct link *link, struct link_progress *progress);

#endif
