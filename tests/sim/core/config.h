/* What a seed decides before its run starts: the workload, the network, the faults and the
 * hardware.
 *
 * Each run leaves out some features altogether (swarm testing). The remaining features then reach
 * states that an even mix would never reach. */
#ifndef SIM_CORE_CONFIG_H
#define SIM_CORE_CONFIG_H

#include "rail/rail.h"

enum {
	MAX_HOSTS = 4,
	MAX_HOST_RAILS = 4, /* of one provider */
	MAX_LENGTH = 400 * 1024,
};

/* Each chance is in percent. */
struct config {
	unsigned hosts;
	unsigned actions, faults;
	unsigned max_burst; /* the most actions between two turns */
	size_t max_length;  /* of a message or segment */

	bool has_local_rail; /* most hosts have the local rail, and are on one machine */
	unsigned max_rails;
	unsigned failover_chance; /* that a fault affects only links or rails */
	unsigned recovery_chance; /* that a time without faults follows a fault */
	uint64_t latency;	  /* the longest one-way delay, apart from spikes */
	uint64_t turn_delay;	  /* the longest that a host takes to notice a ready fd */
	uint64_t byte_time;	  /* how long a byte occupies a link of a NIC; 0: no limit */
	unsigned time_scale;	  /* multiplies the timeouts, so that a live peer can meet them */
	unsigned spike_chance, post_refusal_chance, slice_end_chance;

	unsigned silent_chance, fence_chance, notify_chance, timeout_chance;
	unsigned mistake_chance; /* of a bad key, range, method or secret */
	unsigned hold_chance;	 /* that a handler leaves its reply for later */
	unsigned react_chance;	 /* that a callback takes an action */
	unsigned slow_chance;	 /* that a callback is slow */
	unsigned device_chance;	 /* that a region is in device memory */
};

extern struct config config;

void config_choose(void);
/* Returns when a packet that is sent now arrives. */
uint64_t choose_arrival(void);
/* Returns a length for a message, reply or segment. */
size_t choose_length(void);

/* ---- The hardware ---- */

/* What a peer can use, in the order in which the library must prefer them. The first two have no
 * rails of their own: each is the local rail beside the NICs of another provider. */
enum provider_index {
	PROVIDER_LOCAL_AND_FIRST,
	PROVIDER_LOCAL_AND_SECOND,
	PROVIDER_LOCAL,
	PROVIDER_FIRST, /* this and the next stand for libfabric providers */
	PROVIDER_SECOND,
	PROVIDERS
};

/* Why a provider's links never come up at the side that requests them. */
enum defect {
	DEFECT_NONE,
	DEFECT_REFUSES,
	DEFECT_DROPS,
	DEFECT_ONE_WAY, /* the accepting side sees the link come up, and can send */
};

struct provider {
	enum provider_index index;
	struct offer offer;
	bool is_local;		       /* it reaches only the hosts of the same machine */
	const struct provider *beside; /* whose NICs are beside the local rail; or NULL */
	bool follows_control; /* its rails use the control connection's address, and not NICs */
	enum defect defect;
	size_t inject_size;	    /* a send up to this size needs no completion */
	bool rma_needs_cpu;	    /* a stalled process delays the RMA that touches its memory */
	bool counts_bytes;	    /* its rails have rail_ops.progress, as tcp does */
	bool closes_slowly;	    /* a link still moves bytes for a while after close_link */
	bool requester_is_up_first; /* otherwise either endpoint may come up first */
	uint64_t retry_timeout;	    /* when a connectionless NIC fails a blocked link */
};

/* What one host has of one provider. */
struct host_provider {
	bool is_present;
	unsigned nics, width; /* width is the number of rails */
	struct rail_caps caps;
};

/* A host has its own settings, rails and ports, and runs one runtime at a time. Several hosts can
 * be on one machine. They then share its IP address, and the local rail joins them. */
struct hardware {
	struct provider providers[PROVIDERS];
	struct host_provider installed[MAX_HOSTS][PROVIDERS];
	unsigned machine[MAX_HOSTS];
	unsigned rails_setting[MAX_HOSTS]; /* 0 for the default */
	bool emulates[MAX_HOSTS];	   /* the host sets rma=emulated */
};

extern struct hardware hardware;

/* Call this after config_choose. */
void hardware_choose(void);

/* The host's best provider, not counting the local rail. */
const struct provider *best_provider(unsigned host);
/* The best provider that joins the two hosts, or NULL. @working skips those with a defect. */
const struct provider *common_provider(unsigned host, unsigned other_host, bool working);
/* Fails the run if no provider matches @offer. */
const struct provider *provider_of_offer(const struct offer *offer);

static inline bool on_one_machine(unsigned host, unsigned other_host)
{
	return hardware.machine[host] == hardware.machine[other_host];
}

static inline unsigned rail_count(unsigned host, const struct provider *provider)
{
	return hardware.installed[host][provider->index].width;
}

#endif
