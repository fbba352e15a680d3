/* What holds links up or breaks them, and what is left of a peer's links after that. */
#ifndef SIM_SYSTEM_OUTAGES_H
#define SIM_SYSTEM_OUTAGES_H

#include "system/endpoint.h"

enum {
	ANY = 99 /* host or place */
};

enum link_direction {
	OUTBOUND = 1 << 0,
	INBOUND = 1 << 1,
	BOTH_DIRECTIONS = OUTBOUND | INBOUND,
};

/* The links between two spots, of either provider. */
struct link_filter {
	struct rail_id local, remote;
	bool has_local_rail; /* otherwise the filter matches only links on NICs */
};

struct outage {
	struct list node;
	struct link_filter where;
	unsigned directions; /* as seen from near */
	struct timer end;
};

/* Those in force. */
extern struct list outages;

void outages_reset(void);

/* Holds up what would cross, on links to come as well, until @until. With NEVER, until healed. */
void outage_begin(struct link_filter where, unsigned directions, uint64_t until);
void outages_heal(void);

/* These take only the links that are there now. Each end hears of it with its own chance. */
void links_cut(struct link_filter where);
void links_report_broken(struct link_filter where, unsigned local_percent, unsigned remote_percent);
/* The near ends answer one of their next few posts with an error. */
void links_fail_posts(struct link_filter where);

/* Whether the trip gets across now, as seen from its plug. If not, its timer fires again when an
 * outage ends. */
bool outages_let_pass(struct packet *packet, enum link_direction direction);

/* These are about the links whose peer's control connection has that port. */
bool links_any_healthy(uint16_t port);
/* Whether the side that dials is about to find that it has none. */
bool links_all_have_errors(uint16_t port);
bool links_were_slow_to_close(uint16_t port);
bool links_had_fault(uint16_t port, struct rail_id at);
/* An end of one that is open, or NULL. */
const struct endpoint *links_pick(uint16_t port);

#endif
