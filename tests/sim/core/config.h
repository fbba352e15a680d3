/* What a seed decides before its run starts. Each run leaves some things out altogether, which lets
 * the others reach states that they would never reach in an even mix. */
#ifndef SIM_CORE_CONFIG_H
#define SIM_CORE_CONFIG_H

#include "rail/rail.h"
#include "runtime/base.h"

enum {
	MAX_HOSTS = 4,
	MAX_LENGTH = 400 * 1024,
};

/* Chances are in percent. */
struct config {
	unsigned hosts;
	unsigned actions, faults;
	unsigned max_burst; /* of actions between two turns */
	size_t max_length;  /* of a message or segment */

	unsigned max_rails;
	unsigned failover_chance; /* a fault is one of a link or rail */
	unsigned recovery_chance; /* a fault is followed by time to recover */
	uint64_t latency;	  /* the most that a hop takes, but for spikes */
	uint64_t turn_delay;	  /* the most that a host takes to notice its fd */
	unsigned spike_chance, post_refusal_chance, slice_end_chance;

	unsigned silent_chance, fence_chance, notify_chance, timeout_chance;
	unsigned mistake_chance; /* a bad key, range, method or secret */
	unsigned hold_chance;	 /* a handler leaves its reply for later */
	unsigned react_chance;	 /* a callback does something */
};

extern struct config config;

void config_choose(void);
/* When something that sets off now has crossed the network. */
uint64_t choose_arrival(void);
/* For a message, reply or segment. */
size_t choose_length(void);

/* The providers of a run, and which of them each host has. */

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
