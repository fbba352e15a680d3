/* The part that the programs in this folder share. Each keeps an rpc-server busy from inside
 * another event loop, while a timer of that loop's reports the progress. */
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

/* Connects to the address in the arguments, and submits the first calls. Replies submit the rest.
 */
void traffic_start(struct traffic *traffic, int argc, char **argv);

/* Prints a line. Returns false once every call has its reply. */
bool traffic_tick(struct traffic *traffic);

#endif
