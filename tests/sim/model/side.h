/* A connection and its two sides. A side is what the model knows of one runtime's peer. */
#ifndef SIM_MODEL_SIDE_H
#define SIM_MODEL_SIDE_H

#include "model/node.h"

struct operation;
struct counter;

struct side {
	struct connection *connection;
	struct side *remote;
	unsigned number; /* even for a dialler; its listener has the next number */
	unsigned host;
	struct node *node; /* for a listener, NULL until PEER_UP */
	fabrt_peer_t peer;
	struct operation *connect; /* NULL for a listener */

	bool was_up;
	bool is_down;	/* PEER_DOWN has come, or the connect has failed */
	bool has_left;	/* fabrt_disconnect was called */
	bool seen_gone; /* a call has returned -ENOTCONN */
	uint32_t watch_ms;
	struct timer resume; /* runs while this side has paused its peer */
	bool is_in_doubt;    /* PEER_DOWN had in_doubt set */
	unsigned rails_down; /* a bit for each rail_id.index */

	struct list ops;	    /* in submit order */
	struct list remote_buffers; /* local buffers that the remote side's operations target */
	unsigned messages;
	struct counter *counter;
	unsigned requests; /* the remote side's calls that have no reply yet */
	bool had_max_requests;
	bool awaits_writable;
	/* What has got -EAGAIN. An event for a transfer may or may not be for the others too. */
	bool refused_transfer, refused_other;
	size_t max_refused; /* the longest message that got -EAGAIN */
};

struct connection {
	struct side dialler, listener;
	const struct provider *provider; /* the one in use, or the one expected; or NULL */
	unsigned faults;
	bool had_link_fault; /* which may delay the connection, even one that must survive */
	bool has_lost_control;
	bool has_had_to_reopen;
	bool had_healthy_link; /* just before the latest fault */
	bool is_cut;	       /* a fault has cut its only link while both sides were up */
	bool listener_ended;   /* the dialled host has been without a runtime since the dial */
};

enum {
	MAX_DIALS = 24,
	/* A dial may also leave a half-open connection on a provider that the dialler gives up. */
	MAX_CONNECTIONS = 2 * MAX_DIALS,
};

extern struct connection *connections[MAX_CONNECTIONS];
extern unsigned connection_count;

void connections_reset(void);
void connections_lose_host(unsigned host);
/* Marks the connections between two hosts as affected by a fault. If @other_host is MAX_HOSTS,
 * marks all connections of @host. */
void connections_mark(unsigned host, unsigned other_host, enum fault faults, bool is_cut);
/* Fails the run if a closed runtime still owes a PEER_DOWN. */
void connections_check_closed(const struct node *node);

/* The port that the connection dials. */
uint16_t connection_port(const struct connection *connection);
bool connection_is_multipath(const struct connection *connection);
bool connections_any_paused(void);
/* Whether the connection has a reason to wait for a timer. */
bool connection_may_be_delayed(const struct connection *connection);

void side_connect(struct node *node);
void side_disconnect(struct side *side);
void side_watch(struct side *side);
/* Pauses the peer for a while, which may be longer than any timeout. */
void side_pause(struct side *side);

/* @number must be below twice connection_count. */
struct side *side_numbered(unsigned number);
/* Picks one of the node's sides, occasionally one that is down. Returns NULL if there is none. */
struct side *side_pick(const struct node *node);
/* Returns the listener's side for a PEER_UP that has no peer_data. */
struct side *side_accepted(struct node *node, fabrt_peer_t peer);
/* Whether the library has not dropped the peer yet. The side's process must be the running one. */
bool side_is_open(const struct side *side);
/* Whether something has happened that allows the peer to be dropped with @status. */
bool side_explains(const struct side *side, int status);
/* Whether the peer has been dropped, and the remote side may still hold rkeys for local memory. */
bool side_may_be_reached(const struct side *side);
/* Checks a call's result, 0 or -ENOTCONN, against what the model knows of the side. */
void side_note_result(struct side *side, int rc);

static inline bool side_is_paused(const struct side *side)
{
	return timer_running(&side->resume);
}

static inline bool side_is_up(const struct side *side)
{
	return side->was_up && !side->is_down && !node_has_ended(side->node);
}

#endif
