/* The side that listens: its sockets, and how many strangers they let in. */
#ifndef FABRT_PEER_LISTENER_H
#define FABRT_PEER_LISTENER_H

#include "peer/stranger.h"

struct listeners {
	struct loop *loop;
	struct list listeners;
	struct strangers strangers;
	struct timer pause; /* runs while connections are left to wait in the kernel */
};

/* For the rails, with the lobby as their owner. */
extern const struct rail_events listeners_rail_events;

void listeners_open(struct listeners *listeners, struct peers *peers);
void listeners_close(struct listeners *listeners);

int listeners_listen(struct listeners *listeners, const char *text);
int listeners_unlisten(struct listeners *listeners, int port);

#endif
