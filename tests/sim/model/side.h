/* A connection, and the peer that each of its two sides has for it. */
#ifndef SIM_MODEL_SIDE_H
#define SIM_MODEL_SIDE_H

#include "model/node.h"

struct operation;
struct counter;

struct side {
	struct connection *connection;
	struct side *remote;
	unsigned number; /* even for a dialler, and the next for its twin */
	unsigned host;
	struct node *node; /* on the side that listens, NULL until its PEER_UP */
	fabrt_peer_t peer;
	struct operation *connect; /* NULL on the side that listens */

	bool was_up;
	bool is_down;	/* it has had its PEER_DOWN, or its connect has failed */
	bool has_left;	/* by fabrt_disconnect */
	bool seen_gone; /* a call has said so */
	uint32_t watch_ms;
	bool is_in_doubt;    /* its PEER_DOWN has said so */
	unsigned rails_down; /* a mask of places */

	struct list ops;	    /* in submit order */
	struct list remote_buffers; /* the slices here that the twin has been given */
	unsigned messages;
	struct counter *counter;
	unsigned requests; /* of the twin, unanswered */
	bool had_max_requests;
	bool awaits_writable;
	size_t longest_refused; /* message */
};

struct connection {
	struct side dialler, listener;
	const struct provider *provider; /* on which it is up, or should be; NULL if on none */
	unsigned faults;
	bool had_link_fault; /* by a fault that may delay it, even if it has to survive */
	bool has_lost_control;
	bool has_had_to_reopen;
	bool had_healthy_link; /* just before the latest fault */
	bool is_cut;	       /* for good, while both sides were up */
	bool listener_ended;   /* the host that was dialled has been without a runtime since */
};

enum {
	MAX_DIALS = 24,
	/* A dial may also leave its listener with a peer on a provider that it gives up. */
	MAX_CONNECTIONS = 2 * MAX_DIALS,
};

extern struct connection *connections[MAX_CONNECTIONS];
extern unsigned connection_count;

void connections_reset(void);
void connections_lose_host(unsigned host);
/* For those between the two hosts; with MOST_HOSTS for the second, for all of the first. */
void connections_mark(unsigned host, unsigned other_host, enum fault faults, bool is_cut);
/* Fails the run if a closed runtime still owes a PEER_DOWN. */
void connections_check_closed(const struct node *node);

/* The one that it dials. */
uint16_t connection_port(const struct connection *connection);
bool connection_is_multipath(const struct connection *connection);
/* Whether it has a reason to wait for a timer. */
bool connection_may_be_delayed(const struct connection *connection);

void side_connect(struct node *node);
void side_disconnect(struct side *side);
void side_watch(struct side *side);

/* Below twice the count of connections. */
struct side *side_numbered(unsigned number);
/* One of the node's sides, now and then a stale one; or NULL. */
struct side *side_pick(const struct node *node);
/* The side that a PEER_UP without peer_data is about. */
struct side *side_accepted(struct node *node, fabrt_peer_t peer);
/* Whether the library has yet to drop it. Its runtime is the running one. */
bool side_is_open(const struct side *side);
/* Whether something has happened for which it may be dropped with @status. */
bool side_explains(const struct side *side, int status);
/* Whether it has been dropped, and its twin may still hold keys to the memory here. */
bool side_may_be_reached(const struct side *side);
/* Checks a call's result against what is known of the side: 0 or -ENOTCONN. */
void side_note_result(struct side *side, int rc);

static inline bool side_is_up(const struct side *side)
{
	return side->was_up && !side->is_down && !node_has_ended(side->node);
}

#endif
