/* The providers of a run, and which of them each host has. */
#ifndef SIM_CORE_GEAR_H
#define SIM_CORE_GEAR_H

#include "core/plan.h"
#include "rail/rail.h"

enum {
	PROVIDERS = 2,
	MAX_HOST_RAILS = 4, /* for rails, in a host's set of one provider */
};

/* Why no link ever comes up at the side that asks for it. */
enum defect {
	DEFECT_NONE,
	DEFECT_REFUSES,
	DEFECT_DROPS,
	DEFECT_ONE_WAY, /* the side that accepts hears that it is up, and can send */
};

struct provider {
	unsigned index;
	struct offer offer;
	bool follows_control; /* else its rails are on NICs */
	enum defect defect;
	size_t inject_size;	    /* a send up to this size needs no completion */
	bool rma_needs_cpu;	    /* a stalled process holds up the moves that touch its memory */
	bool closes_slowly;	    /* a link goes on moving bytes for a while after close_link */
	bool requester_is_up_first; /* else either end may be */
	uint64_t retry_timeout;	    /* on what is stuck, if it is connectionless */
};

/* What a host has of one provider. */
struct host_provider {
	bool is_present;
	unsigned nics, width;
	struct rail_caps caps;
};

struct hardware {
	struct provider providers[PROVIDERS]; /* best first */
	struct host_provider installed[MAX_HOSTS][PROVIDERS];
	unsigned rails_setting[MAX_HOSTS];
};

extern struct hardware hardware;

/* After the plan. */
void hardware_choose(void);

const struct provider *best_provider(unsigned host);
/* The best that both hosts have, or NULL. With @working, one without a defect. */
const struct provider *common_provider(unsigned host, unsigned other_host, bool working);

static inline unsigned rail_count(unsigned host, const struct provider *provider)
{
	return hardware.installed[host][provider->index].width;
}

#endif
