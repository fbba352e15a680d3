/* The providers of a run, and which of them each host has. */
#ifndef SIM_CORE_GEAR_H
#define SIM_CORE_GEAR_H

#include "core/plan.h"
#include "rail/rail.h"

enum {
	PROVIDERS = 2,
	MAX_PLACES = 4, /* for rails, in a host's set of one provider */
};

/* Why no link ever comes up at the side that asks for it. */
enum defect {
	DEFECT_NONE,
	DEFECT_REFUSES,
	DEFECT_SWALLOWS,
	DEFECT_ONE_WAY, /* the side that accepts hears that it is up, and can send */
};

struct provider {
	unsigned index;
	struct offer offer;
	bool follows_control; /* else its rails are on NICs */
	enum defect defect;
	size_t inject_size;	 /* a send up to this size needs no completion */
	bool rma_needs_cpu;	 /* a stalled process holds up the moves that touch its memory */
	bool closes_slowly;	 /* a link goes on moving bytes for a while after close_link */
	bool asker_is_up_first;	 /* else either end may be */
	uint64_t gives_up_after; /* on what is stuck, if it is connectionless */
};

/* What a host has of one provider. */
struct fitting {
	bool is_there;
	unsigned nics, width;
	struct rail_caps caps;
};

struct gear {
	struct provider providers[PROVIDERS]; /* best first */
	struct fitting fittings[MAX_HOSTS][PROVIDERS];
	unsigned rails_setting[MAX_HOSTS];
};

extern struct gear gear;

/* After the plan. */
void gear_choose(void);

const struct provider *gear_best(unsigned host);
/* The best that both hosts have, or NULL. With @working, one without a defect. */
const struct provider *gear_common(unsigned host, unsigned other_host, bool working);

static inline unsigned gear_width(unsigned host, const struct provider *provider)
{
	return gear.fittings[host][provider->index].width;
}

#endif
