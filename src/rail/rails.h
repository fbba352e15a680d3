/* A runtime's rails. They open in rail sets of one transport.
 *
 * The first set of a transport with NICs has each NIC's default address, and stays open until the
 * runtime closes. Any other set has the addresses that some peer needs, and shares the rails that
 * it has in common with other sets. Such a set closes once it is idle and not among the last few
 * that were used. */
#ifndef FABRT_RAIL_RAILS_H
#define FABRT_RAIL_RAILS_H

#include "rail/rail.h"
#include "rail/reach.h"
#include "runtime/error.h"

/* The rails that one peer uses. The wire, and a region's list of rails, name them by index. */
struct rail_set {
	struct list node;
	struct rails *rails;
	const struct transport *transport;
	size_t users;	/* the peers that hold the set, and 1 more if it stays open */
	bool has_local; /* the local rail is beside the NICs; see rail_range_for */
	unsigned count;
	struct rail *at[];
};

struct rails {
	struct loop *loop;
	const struct rail_events *events;
	void *owner;
	/* Best first. The first local_count use the local rail. libfabric's follow, and the socket
	 * transport is last. */
	struct transport transports[MAX_OFFERS];
	unsigned transport_count, local_count;
	struct list sets;      /* those that are in use */
	struct list idle_sets; /* the others, least recently used first */
	struct task close_idle;
	struct list all;     /* the open rails, in the order of their indexes */
	unsigned count;	     /* of open rails */
	unsigned next_index; /* the index of a rail that has closed is not used again */
	/* The set of libfabric's best transport, which opens with the runtime. NULL if that
	 * transport takes its address from a control connection. */
	struct rail_set *best;
	struct rail_set *with_local; /* the rails of `best` and the local rail; not in `sets` */
	char why_no_fabric[ERROR_TEXT_SIZE]; /* empty unless provider=auto has found no provider */
};

int rails_open(struct rails *rails, struct loop *loop, const struct rail_events *events,
	       void *owner);
/* Every link has closed, and every MR has been deregistered. */
void rails_close(struct rails *rails);

/* The best transport for a peer on another host; or the local one, if there is no other. */
const struct transport *rails_best_transport(const struct rails *rails);
/* How many rails a set of the best transport has. */
unsigned rails_width(const struct rails *rails);
/* The transport that matches @offer, or NULL. */
const struct transport *rails_find_transport(const struct rails *rails, const struct offer *offer);
/* Finds or opens the set for a peer whose control connection has the local address @host, and whose
 * rails have the addresses @remote. Unless it is held, the set may close in a later task. */
int rails_get(struct rails *rails, const struct transport *transport, const union ip *host,
	      const struct rail_addresses *remote, struct rail_set **set);
void rail_set_hold(struct rail_set *set);
void rail_set_release(struct rail_set *set);
/* Makes each rail of the set accept links. */
int rails_listen(struct rails *rails, struct rail_set *set);

enum traffic {
	TRAFFIC_HOST,	/* frames, and native pieces between two ranges of host memory */
	TRAFFIC_DEVICE, /* native pieces with device memory on either side */
};

/* Consecutive indexes in a rail set. */
struct rail_range {
	unsigned first, count;
};

/* Returns the rails that carry @traffic, in a set of @set's transport that has @count rails: this
 * side's or the peer's. Normally all rails carry everything. But between two runtimes on one host
 * that have RDMA NICs, the set ends with the local rail, and the NICs carry only device traffic. */
static inline struct rail_range rail_range_for(const struct rail_set *set, unsigned count,
					       enum traffic traffic)
{
	if (!set->has_local)
		return (struct rail_range){0, count};
	return traffic == TRAFFIC_HOST ? (struct rail_range){count - 1, 1}
				       : (struct rail_range){0, count - 1};
}

static inline bool rail_range_has(struct rail_range range, uint64_t index)
{
	return index - range.first < range.count;
}

/* Returns the index of the range's rail number @n, wrapping around. */
static inline unsigned rail_range_at(struct rail_range range, uint64_t n)
{
	return range.first + (unsigned)(n % range.count);
}

static inline const struct rail_caps *rail_set_caps(const struct rail_set *set,
						    enum traffic traffic)
{
	return set->at[rail_range_for(set, set->count, traffic).first]->caps;
}

/* Returns why a rail with @caps stages some or all kinds of device memory, or NULL. */
static inline const char *rail_why_staged(const struct rail_caps *caps,
					  const struct settings *settings)
{
	if (settings->rma == RMA_EMULATED)
		return "the settings have rma=emulated";
	return caps->pins && caps->max_piece > 0 ? caps->why_staged : "the provider does no RDMA";
}

/* The largest frame that every rail which carries frames can send. */
size_t rail_set_max_frame(const struct rail_set *set);
/* Returns a bit for the index of each rail that is on the transport's NIC number @nic. */
uint64_t rail_set_on_nic(const struct rail_set *set, unsigned nic);
/* Appends every address that the NICs of the set have, as far as @list has room. */
void rail_set_list_candidates(const struct rail_set *set, struct rail_addresses *list);

#endif
