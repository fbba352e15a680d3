/* The event queue of a connected rail. */
#ifndef FABRT_RAIL_FABRIC_EVENTS_H
#define FABRT_RAIL_FABRIC_EVENTS_H

#include "rail/fabric/links.h"

struct connection_request {
	struct fabric_request request;
	struct fi_info *info;
	bool has_endpoint;
};

int eq_open(struct fabric *fabric);
void eq_stop(struct fabric *fabric);
/* Returns whether there were any events. */
bool eq_read(struct fabric *fabric);

/* As in struct style. */
bool eq_poll(struct fabric *fabric);
bool eq_arm(struct fabric *fabric);

#endif
