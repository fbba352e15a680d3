/* The server is forked from the client, so they share their options and their structs' layout. */
#ifndef SCENARIO_SERVER_H
#define SCENARIO_SERVER_H

#include <stdint.h>

enum {
	METHOD_ECHO = 1,
	METHOD_CLOCKS,	  /* Replies with a struct clocks. */
	METHOD_OPEN_POOL, /* Replies with the pool's keys. */
	METHOD_DIGEST,	  /* Replies with the pool's digest. */
};

enum {
	CLIENT_SEED = 1,
	SERVER_SEED = 2,
};

struct clocks {
	uint64_t wall_ns;
	uint64_t cpu_ns;
};

/* Serves until a peer leaves. Takes a struct options. */
void server_run(const void *options);

#endif
