/* What holds links up or breaks them, and what is left of a peer's links after that. */
#ifndef SIM_SYSTEM_OUTAGES_H
#define SIM_SYSTEM_OUTAGES_H

#include "system/cable.h"

enum {
	ANY = 99 /* host or place */
};

enum way {
	WAY_OUT = 1 << 0,
	WAY_IN = 1 << 1,
	BOTH_WAYS = WAY_OUT | WAY_IN,
};

/* The links between two spots, of either provider. */
struct sector {
	struct spot near, far;
};

struct outage {
	struct list node;
	struct sector where;
	unsigned ways; /* as seen from near */
	struct timer end;
};

/* Those in force. */
extern struct list outages;

void outages_reset(void);

/* Holds up what would cross, on links to come as well, until @until. With NEVER, until healed. */
void outage_begin(struct sector where, unsigned ways, uint64_t until);
void outages_heal(void);

/* These take only the links that are there now. Each end hears of it with its own chance. */
void links_sever(struct sector where);
void links_tell_broken(struct sector where, unsigned near_percent, unsigned far_percent);
/* The near ends answer one of their next few posts with an error. */
void links_doom(struct sector where);

/* Whether the trip gets across now, as seen from its plug. If not, its timer fires again when an
 * outage ends. */
bool outages_let_pass(struct trip *trip, enum way way);

/* These are about the links whose peer's control connection has that port. */
bool links_have_sound_one(uint16_t port);
/* Whether the side that dials is about to find that it has none. */
bool links_are_all_told(uint16_t port);
bool links_were_slow_to_close(uint16_t port);
bool links_were_hit(uint16_t port, struct spot at);
/* An end of one that is open, or NULL. */
const struct plug *links_pick(uint16_t port);

#endif
