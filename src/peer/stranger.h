/* One accepted connection, from its hello until it becomes a peer or is turned away. */
#ifndef FABRT_PEER_STRANGER_H
#define FABRT_PEER_STRANGER_H

#include "peer/peer.h"

struct strangers {
	struct peers *peers;
	struct list waiting; /* oldest first */
	unsigned count;
	struct timer expiry;
};

void strangers_init(struct strangers *strangers, struct peers *peers);
void strangers_dismiss_all(struct strangers *strangers);

/* Takes @fd, a connection that has just been accepted. */
void strangers_admit(struct strangers *strangers, int fd);
/* Hangs up on the least promising one, unless all are too new to judge. Returns whether it did. */
bool strangers_evict(struct strangers *strangers);

#endif
