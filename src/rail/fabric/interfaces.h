/* What the kernel knows about this host's IP interfaces, and libfabric does not report. */
#ifndef FABRT_RAIL_FABRIC_INTERFACES_H
#define FABRT_RAIL_FABRIC_INTERFACES_H

#include "wire/handshake.h"

/* Sets the prefix of each address that an interface has. The others keep theirs. */
void interfaces_read_prefixes(struct rail_addresses *addresses);
/* Returns the index of the interface through which the kernel sends packets from @source to the
 * rest of its subnet, or 0 if that is not known. */
unsigned interfaces_route_from(const struct subnet_ip *source);
/* Whether a new socket that listens on [::] also accepts IPv4 connections. */
bool interfaces_ipv6_accepts_ipv4(void);

#endif
