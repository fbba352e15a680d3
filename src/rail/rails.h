/* A runtime's rails, in sets of one provider. A set stays open until the end. */
#ifndef FABRT_RAIL_RAILS_H
#define FABRT_RAIL_RAILS_H

#include "rail/rail.h"

/* The rails that one peer uses. The wire, and a region's list, name them by their place here. */
struct rail_set {
	struct list node;
	const struct transport *transport;
	union ip host; /* if the kind follows the control connection */
	/* Its last rail is the local one, which carries all but a device's native pieces. The
	 * others are those of the best set, and are there only for these. */
	bool has_local;
	unsigned count;
	struct rail *at[];
};

struct rails {
	struct loop *loop;
	const struct rail_events *events;
	void *owner;
	struct transport
		transports[MAX_OFFERS]; /* the local ones, and then libfabric's; best first */
	unsigned transport_count, local_count;
	struct list sets; /* in order of their rails' indexes */
	unsigned count;
	/* That of libfabric's best kind, which opens at once; NULL if it has to wait for an
	 * address. */
	struct rail_set *best;
	struct rail_set *with_local; /* not among the sets, whose rails it borrows */
};

int rails_open(struct rails *rails, struct loop *loop, const struct rail_events *events,
	       void *owner);
/* Every link has closed, and every exposure has been concealed. */
void rails_close(struct rails *rails);

/* For a peer on another host, if there is one for that. */
const struct transport *rails_best_transport(const struct rails *rails);
/* How many rails a set of that kind has. */
unsigned rails_width(const struct rails *rails);
/* The kind that matches @offer, or NULL. */
const struct transport *rails_find_transport(const struct rails *rails, const struct offer *offer);
/* The set for a peer whose control connection has the local address @host. */
int rails_get(struct rails *rails, const struct transport *kind, const union ip *host,
	      struct rail_set **set);
/* Readies the set for peers' links. */
int rails_listen(struct rails *rails, struct rail_set *set);

/* How many of its places a region's list can name. */
static inline unsigned rail_set_width(const struct rail_set *set)
{
	return set->count - set->has_local;
}

static inline bool rail_set_is_shortcut(const struct rail_set *set, unsigned place)
{
	return place == rail_set_width(set);
}

/* What all of its rails that take frames can carry. */
size_t rail_set_max_frame(const struct rail_set *set);
/* A bit for each place whose rail is on that NIC of the kind. */
uint64_t rail_set_places_on(const struct rail_set *set, unsigned nic);

#endif
