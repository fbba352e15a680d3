/* libfabric's providers: what fi_getinfo does not report, and how to ask for one. */
#ifndef FABRT_RAIL_PROVIDER_H
#define FABRT_RAIL_PROVIDER_H

#include <rdma/fabric.h>

#include "rail/rail.h"

/* Other code tests a field, never a provider's name. */
struct provider {
	struct rail_facts facts;
	/* It runs on kernel sockets, and accepts them from anyone: see rail/gate.h. */
	bool uses_sockets;
	/* Below this library version, closing an endpoint in the middle of a read's data frees the
	 * read twice, which corrupts the completion queue of every other link. */
	uint32_t closes_mid_read_from;
	/* From this version, a connection that sends only the header of a request, of this size, is
	 * forgotten with its fd still open. */
	uint32_t leaks_bare_header_from;
	int request_header_size;
};

/* The provider that the settings choose. */
int provider_choose(const struct settings *settings, const struct provider **provider);
/* Asks for its connected endpoints at @host, or anywhere if that is NULL. Free with fi_freeinfo. */
int provider_info(const struct provider *provider, const union ip *host, struct fi_info **info);

/* Turns libfabric's own negative codes into errno values. */
int fabric_status(ssize_t rc);
/* Like fail, for a libfabric call that gave @rc. */
int fabric_fail(ssize_t rc, const char *action);

#endif
