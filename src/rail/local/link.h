/* The data path of a local link: two rings in shared memory, one for each direction.
 *
 * Each side's CPU copies between its own memory and the rings, so a closed link can touch no
 * memory on either side. A ring entry that no fabrt peer would write fails the link with -EPROTO.
 *
 * A link is either awake, and polled in every turn, or asleep until the peer writes to its wake fd.
 * A side announces that it sleeps and then reads the ring. Its peer writes the ring and then reads
 * that announcement. Both put a full fence between the two steps, so no wake-up is lost. */
#ifndef FABRT_RAIL_LOCAL_LINK_H
#define FABRT_RAIL_LOCAL_LINK_H

#include "rail/local/hello.h"
#include "rail/local/ring.h"
#include "rail/rail.h"
#include "runtime/acceptor.h"
#include "runtime/ranges.h"

enum {
	/* Unanswered reads on one link. The limit bounds what a peer makes this side allocate. */
	LOCAL_MAX_READS = 256,
};

struct local_rail {
	struct rail rail;
	struct loop *loop;
	struct poller poller;
	struct list awake_links;
	struct ranges mrs;		  /* by rkey */
	const struct local_mr *recent_mr; /* caches the last look-up; may be NULL */
	struct table peer_reads;
	struct acceptor acceptor;
	struct listen_socket listener; /* valid once the rail has a name */
};

/* A peer's read request, kept until all of its data is in the ring. */
struct peer_read {
	struct list node;
	uint64_t key, address, left;
};

/* A link only ever moves to a later state. */
enum local_state {
	LOCAL_CONNECTING,
	LOCAL_CONNECTED, /* hellos exchanged; the next poll calls events->up */
	LOCAL_UP,
	LOCAL_FAILED, /* the next poll calls events->broken */
	LOCAL_BROKEN,
	LOCAL_CLOSED, /* the next poll frees the link and calls events->closed */
};

struct local_link {
	struct link link;
	struct list node; /* in awake_links */
	enum local_state state;
	int status;	  /* why the link has failed */
	uint64_t busy_at; /* when the link last had work */

	struct ring out, in;
	uint64_t sleep_count; /* in units of SLEEP_COUNT_ONE */
	uint64_t woken_from;  /* the peer's sleep_state when this side last woke the peer */

	struct list sends, rma_requests, peer_reads; /* these three queues wait for ring space */
	unsigned next_queue;			     /* round-robin among the three */
	size_t peer_read_count;
	struct list in_ring; /* sends and writes that are wholly in the ring, but not completed */
	struct list reading; /* reads that wait for their data */
	bool may_progress;   /* a queue or out.consumed has changed since the last poll */

	struct watch socket, wake;
	struct hello local, remote; /* once connected, only their wake fds are open */
	struct rail_name to;	    /* empty on the side that accepts */
	struct timer retry;
};

static inline struct local_rail *local_rail_of(struct rail *rail)
{
	return container_of(rail, struct local_rail, rail);
}

static inline struct local_link *local_link_of(struct link *link)
{
	return container_of(link, struct local_link, link);
}

/* These four implement the members of struct rail_ops that have the same names. */
int local_register_host(struct rail *rail, void *addr, size_t len, uint32_t rights, struct mr *mr);
void local_deregister(struct mr *mr);
int local_send(struct link *base, struct post *post, const void *from, size_t len);
int local_post_rma(struct link *base, struct rma_request *request, bool more);

/* Receives and sends on a link that is up. Returns whether there was work. */
bool local_link_poll(struct local_link *link, const struct loop *loop);
/* Adds the link to awake_links, unless it is there. */
void local_link_wake(struct local_link *link);
/* Removes the link from awake_links. Returns false, and leaves it there, if it has work. */
bool local_link_try_sleep(struct local_link *link);
/* Moves the link to LOCAL_FAILED, unless it has already failed or closed. */
void local_link_fail(struct local_link *link, int status);
void local_link_free_peer_reads(struct local_link *link);

#endif
