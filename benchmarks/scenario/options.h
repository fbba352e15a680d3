#ifndef SCENARIO_OPTIONS_H
#define SCENARIO_OPTIONS_H

#include "pool.h"

struct options {
	const char *scenario;
	const char *settings;
	uint64_t duration_ns;
	bool in_epoll;
	bool one_core;
	size_t idle_peers;

	struct pool_shape pool;
	size_t segments; /* Of one vector. */
	size_t window;
	bool reads;
};

struct options options_parse(int argc, char **argv);

#endif
