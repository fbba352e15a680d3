/* The side that listens: its sockets, and how many strangers they let in. */
#ifndef FABRT_PEER_LOBBY_H
#define FABRT_PEER_LOBBY_H

#include "peer/stranger.h"

struct lobby {
	struct loop *loop;
	struct list listeners;
	struct strangers strangers;
	struct timer pause; /* runs while connections are left to wait in the kernel */
};

/* For the rails, with the lobby as their owner. */
extern const struct rail_events lobby_rail_events;

void lobby_open(struct lobby *lobby, struct peers *peers);
void lobby_close(struct lobby *lobby);

int lobby_listen(struct lobby *lobby, const char *text);
int lobby_unlisten(struct lobby *lobby, int port);

#endif
