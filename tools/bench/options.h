/* The command line of fabrt bench. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "plan.h"

#include <stddef.h>

enum {
	OPTIONS_PLANS_MAX = 32,
	DEFAULT_CALL_RATE = 1000,
};

struct options {
	struct plan plans[OPTIONS_PLANS_MAX];
	size_t plan_count;
	uint64_t count; /* Operations to time; 0: as many as duration_us takes. */
	uint64_t duration_us;
	uint64_t warmup_us;
	uint64_t call_rate; /* Paced calls per second; 0 unless --call-rate is given. */
	uint64_t idle_peers;
	uint64_t max_memory;
	enum memory_kind memory;
	int device;	      /* Of this end; ANY_DEVICE unless it is given. */
	const char *settings; /* For fabrt_open. */
	const char *listen;
	const char *connect;
	bool pin;
	bool one_core;
	bool in_epoll;
	bool json;
};

extern const struct plan default_plans[WORKLOAD_COUNT];

/* Returns as parse_arguments does. On success, every plan has passed plan_check. */
bool options_parse(struct options *options, int argc, char **argv, int *status);

#endif
