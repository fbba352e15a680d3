/* Faults that block or break links, and queries about a peer's links afterwards. */
#ifndef SIM_SYSTEM_OUTAGES_H
#define SIM_SYSTEM_OUTAGES_H

#include "system/endpoint.h"

enum {
	ANY = 99 /* matches any host or index */
};

enum link_direction {
	OUTBOUND = 1 << 0,
	INBOUND = 1 << 1,
	BOTH_DIRECTIONS = OUTBOUND | INBOUND,
};

/* Matches the links between two rails, or sets of rails, whatever their provider. */
struct link_filter {
	struct rail_id from, to;
	bool has_local_rail; /* otherwise the filter matches only links on NICs */
};

struct outage {
	struct list node;
	struct link_filter where;
	unsigned directions; /* as seen from where.from */
	struct timer end;
};

/* The outages that are in force. */
extern struct list outages;

void outages_reset(void);

/* Blocks packets until @until, also on links that open later. With NEVER, the outage lasts until
 * outages_heal. */
void outage_begin(struct link_filter where, unsigned directions, uint64_t until);
void outages_heal(void);

/* The next three affect only the links that exist now. links_cut drops all packets and reports
 * nothing. links_report_broken reports the break to each endpoint with the given chance, and always
 * on the local rail. */
void links_cut(struct link_filter where);
void links_report_broken(struct link_filter where, unsigned from_percent, unsigned to_percent);
/* The endpoints at where.from fail one of their next few posts. */
void links_fail_posts(struct link_filter where);

/* Whether the link is blocked in either direction. */
bool outages_affect(const struct endpoint *ep);
/* Whether the packet gets through now. @direction is as seen from packet->ep. The timer of a
 * blocked packet fires again when an outage ends. */
bool outages_let_pass(struct packet *packet, enum link_direction direction);

/* The rest concern the links of the connection whose control connection has @port. */
bool links_any_healthy(uint16_t port);
/* Whether every open link at the dialler is about to be reported as broken. */
bool links_all_have_errors(uint16_t port);
bool links_were_slow_to_close(uint16_t port);
bool links_had_fault(uint16_t port, struct rail_id at);
/* Returns a random open endpoint on a NIC, or NULL. */
const struct endpoint *links_pick(uint16_t port);

#endif
