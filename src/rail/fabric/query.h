/* Asking libfabric for a provider. */
#ifndef FABRT_RAIL_FABRIC_QUERY_H
#define FABRT_RAIL_FABRIC_QUERY_H

#include "rail/fabric/provider.h"

struct query {
	const struct provider *provider;
	const char *name; /* libfabric's */
	bool wants_rma, wants_devices;
};

/* At @host, or anywhere if that is NULL. -ENODEV if there is none. Free with fi_freeinfo. */
int query_run(const struct query *query, const union ip *host, struct fi_info **list);

static inline bool info_uses_ip(const struct fi_info *info)
{
	return info->addr_format == FI_SOCKADDR_IN || info->addr_format == FI_SOCKADDR_IN6 ||
	       info->addr_format == FI_SOCKADDR;
}

#endif
