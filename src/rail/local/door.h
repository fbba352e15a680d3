/* Where links come in. Any process in the network namespace can knock, so the door bounds what
 * those that have not shown a token can cost. */
#ifndef FABRT_RAIL_LOCAL_DOOR_H
#define FABRT_RAIL_LOCAL_DOOR_H

#include "rail/local/greeting.h"
#include "rail/rail.h"

struct door {
	struct rail *rail;
	struct loop *loop;
	struct watch listener;
	struct timer rest, expiry;
	struct list callers; /* oldest first */
	unsigned caller_count;
};

/* Whoever accepts it takes its fds, and leaves -1. */
struct local_request {
	struct conn_request request;
	int socket;
	struct greeting greeting;
	int status; /* of receiving the greeting, and then of making its link */
};

void door_init(struct door *door, struct rail *rail, struct loop *loop);
/* Sets the rail's name. */
int door_open(struct door *door);
void door_close(struct door *door);

#endif
