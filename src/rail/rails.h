/* A runtime's rails. Each opens when a peer first needs it, and stays until the end. */
#ifndef FABRT_RAIL_RAILS_H
#define FABRT_RAIL_RAILS_H

#include "rail/rail.h"

struct rails {
	struct loop *loop;
	const struct rail_events *events;
	void *owner;
	struct list all; /* in order of index */
	unsigned count;
};

int rails_open(struct rails *rails, struct loop *loop, const struct rail_events *events,
	       void *owner);
/* Every link has closed, and every exposure has been concealed. */
void rails_close(struct rails *rails);

/* The rail for a peer whose control connection has the local address @host. */
int rails_get(struct rails *rails, const union ip *host, struct rail **rail);
/* Likewise, ready for that peer's link. */
int rails_get_listening(struct rails *rails, const union ip *host, struct rail **rail);

#endif
