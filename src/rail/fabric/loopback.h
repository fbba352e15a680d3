/* A rail's connection to itself, through which the NIC reads a device's memory.
 *
 * A PCIe read does not overtake earlier writes on its path. So once this read has completed, the
 * device has everything that the NIC wrote before. The connection has its own queues, so that a
 * caller can wait for the read without running any other completion. */
#ifndef FABRT_RAIL_FABRIC_LOOPBACK_H
#define FABRT_RAIL_FABRIC_LOOPBACK_H

#include "rail/fabric/fabric.h"

/* The flush operation of struct rail_ops. Opens the connection if need be. */
int loopback_flush(const struct mr *mr, uint64_t timeout);
/* Does nothing if the connection is not open. */
void loopback_close(struct fabric *fabric);

#endif
