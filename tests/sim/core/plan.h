/* What a seed decides before its run starts. Each run leaves some things out altogether, which lets
 * the others reach states that they would never reach in an even mix. */
#ifndef SIM_CORE_PLAN_H
#define SIM_CORE_PLAN_H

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

#endif
