/* What a survey needs of discovery, besides fabric_discover. */
#ifndef FABRT_RAIL_FABRIC_DISCOVERY_H
#define FABRT_RAIL_FABRIC_DISCOVERY_H

#include "rail/fabric/nics.h"

/* Hears of each row that is tried, best first: with its kind, or with a status and error_text(). */
struct observer {
	void (*tried)(struct observer *observer, const struct provider *provider, int status,
		      const struct transport *transport);
};

/* fabric_discover, before a witness, which may be NULL. */
int discovery_run(const struct settings *settings, struct observer *observer,
		  struct transport transports[MAX_OFFERS]);
/* Whether libfabric has a NIC for this named row, whatever the settings say. */
bool discovery_finds(const struct provider *provider);
const struct nics *discovery_nics(const struct transport *transport);

#endif
