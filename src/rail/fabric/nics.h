/* Picks one entry for each NIC from libfabric's list, in which each appears many times. */
#ifndef FABRT_RAIL_FABRIC_NICS_H
#define FABRT_RAIL_FABRIC_NICS_H

#include "rail/fabric/provider.h"

struct nics {
	unsigned count;
	const struct fi_info *at[MAX_RAILS];
};

/* @wanted is the nics setting; if it is empty, all are taken. -ENODEV if one is not there. */
int nics_pick(const struct provider *provider, const struct fi_info *list, const char *wanted,
	      struct nics *nics);

#endif
