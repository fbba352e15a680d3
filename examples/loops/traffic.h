/* The code that the programs in this folder share. Each program keeps an rpc-server busy from
 * inside a different event loop, while a timer of that loop prints the progress. */
#ifndef LOOPS_TRAFFIC_H
#define LOOPS_TRAFFIC_H

#include <fabrt/fabrt.h>
#include <stdbool.h>

enum {
	TICK_MS = 50,
};

struct traffic {
	fabrt_t *rt;
	fabrt_peer_t server;
	unsigned submitted;
	unsigned answered;
	double started;
};

/* Connects to the address on the command line, and submits the first calls. The callback of each
 * reply submits another call. */
void traffic_start(struct traffic *traffic, int argc, char **argv);

/* Prints the progress. Returns false once every call has been answered. */
bool traffic_tick(struct traffic *traffic);

#endif
