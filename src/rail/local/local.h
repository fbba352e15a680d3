/* The local rail: links to peers on this host, through shared memory.
 *
 * links.c has a link's life, outflow.c and inflow.c its two directions, and progress.c polls the
 * links and puts them to sleep. Each side's own CPU copies to and from its own memory, so a link
 * that has been closed can touch none. */
#ifndef FABRT_RAIL_LOCAL_LOCAL_H
#define FABRT_RAIL_LOCAL_LOCAL_H

#include "rail/local/door.h"
#include "rail/local/ring.h"
#include "runtime/ranges.h"

enum {
	/* More would be a peer's way to grow this side's memory. */
	LOCAL_MAX_READS = 256,
};

struct local {
	struct rail rail;
	struct loop *loop;
	struct poller source;
	struct door door;
	struct list awake; /* the links that are polled; the others wait for an fd */
	struct ranges exposed;
	const struct local_exposure *recent; /* the last that a peer has used, or NULL */
	struct table owed_reads;
};

/* A peer's read, until all of its data is in the ring. */
struct owed_read {
	struct list node;
	uint64_t key, address, left;
};

enum local_state {
	LOCAL_OPENING,
	LOCAL_GREETED, /* both greetings have crossed, and its owner has yet to hear */
	LOCAL_UP,
	LOCAL_FAILED, /* likewise */
	LOCAL_BROKEN,
	LOCAL_CLOSED,
};

struct local_link {
	struct link link;
	struct list node;
	enum local_state state;
	int status;
	uint64_t busy_at;

	struct ring out, in;
	uint64_t naps;	   /* of this side */
	uint64_t rung_for; /* the other side's last nap that this side has ended */
	struct list sends, moves, owed_reads; /* what waits for room */
	unsigned next_turn;		      /* among those three */
	bool has_news; /* since those were last tried, and what is leaving was looked at */
	size_t owed_count;
	struct list leaving; /* sends and writes that are all in the ring */
	struct list reading;

	struct post *receive;
	uint8_t *receive_to;
	size_t receive_size, received;

	struct watch socket, bell;
	struct greeting own, far; /* of their fds, only the bells stay open */
	struct rail_name to;	  /* empty on the side that accepts */
	struct timer retry;
};

static inline struct local *local_of(struct rail *rail)
{
	return container_of(rail, struct local, rail);
}

static inline struct local_link *local_link_of(struct link *link)
{
	return container_of(link, struct local_link, link);
}

static inline struct post *first_post(const struct list *queue)
{
	return list_first(queue, struct post, queued.node);
}

static inline struct rma_request *move_of(struct post *post)
{
	return container_of(post, struct rma_request, post);
}

#endif
