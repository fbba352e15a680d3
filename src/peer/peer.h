/* Peers: their life from the handshake to PEER_DOWN, and what the folders below hook into it. */
#ifndef FABRT_PEER_PEER_H
#define FABRT_PEER_PEER_H

#include "peer/control.h"
#include "peer/liveness.h"
#include "peer/op_queue.h"
#include "peer/path.h"
#include "runtime/error.h"

/* A link's last frames may trail the end of the control connection, or a refused post. The link
 * normally ends right behind them; this is for when it does not, as when it is connectionless or a
 * forked child holds it open. */
#define LAST_FRAMES_GRACE (200 * MILLISECOND)

enum {
	DETAIL_SIZE = ERROR_TEXT_SIZE + ADDRESS_TEXT_SIZE + 64
};

enum peer_state {
	PEER_DIALLING, /* this side is connecting */
	PEER_EXPECTED, /* the other side has proved the secret, and its link is awaited */
	PEER_UP,
	PEER_DROPPED, /* its handle is stale, and its operations are about to end */
};

struct peer {
	struct peers *peers;
	struct loop *loop;
	enum peer_state state;
	void *data;
	struct op_queue op_queue;
	struct paths paths;
	struct task send_task;
	struct timer send_retry;
	uint64_t pump_retry_delay;
	struct liveness liveness;

	struct control *control;
	bool dialled; /* by this side */
	bool control_ended;
	struct timer hang_up;	 /* runs from the first sign that the other side has left */
	struct dialler *dialler; /* NULL on the side that listened, and once it is up */
	struct list expected;
	unsigned holds; /* copies that still touch memory on its behalf */
	struct task teardown;
	bool was_up;
	bool keeps_keys; /* it may still reach memory here, after it is gone */
	int status;	 /* why it was dropped */
	char why[ERROR_TEXT_SIZE];
	char address[ADDRESS_TEXT_SIZE];
};

/* What travels on a peer's links is the business of src/am and src/rma. */
struct peer_hooks {
	size_t size;	  /* of their state for a peer, which begins with a struct peer */
	size_t path_size; /* likewise */
	void (*made)(struct peer *peer);
	void (*path_made)(struct path *path);
	int (*link_made)(struct path *path);	 /* post the first receives */
	void (*link_closed)(struct path *path);	 /* every post is back */
	void (*link_settled)(struct path *path); /* and nothing that was posted can still arrive */
	void (*redial)(struct peer *peer);	 /* forget what its links have brought */
	void (*up)(struct peer *peer);
	void (*send_task)(struct peer *peer); /* send what is queued; run no callback */

	bool (*awaited)(struct peer *peer);    /* whether anything outside the ledger waits on it */
	void (*final_send)(struct peer *peer); /* this side is leaving: a last chance to send */
	void (*drain_received)(struct peer *peer); /* that side has left: take what has arrived */
	void (*gone)(struct peer *peer); /* its entries have been discarded: free the rest */
};

struct peers {
	struct loop *loop;
	const struct peer_hooks *hooks;
	struct rails *rails;
	struct table table;
	size_t open;	      /* not dropped */
	size_t existing;      /* not freed */
	struct list expected; /* oldest first */
};

void peers_init(struct peers *peers, struct loop *loop, struct rails *rails,
		const struct peer_hooks *hooks);
void peers_drop_all(struct peers *peers);
void peers_destroy(struct peers *peers);

/* Gives it peer_timeout_ms to come up. */
int peer_new(struct peers *peers, enum peer_state state, struct peer **made);
/* From here on, the end of @control is the end of the peer. */
void peer_adopt_control(struct peer *peer, struct control *control);
/* Safe anywhere, and more than once: all that follows from it runs later. */
PRINTF_LIKE(3) void peer_drop(struct peer *peer, int status, const char *format, ...);
/* Takes what has arrived, and drops it: its connections have ended with @status. One that is still
 * dialling goes on to its next provider instead, if it has one. */
void peer_lose(struct peer *peer, int status);
/* For a frame or record that no fabrt would send. */
void peer_drop_malformed(struct peer *peer, const char *what);

/* Its first link is up. */
void peer_come_up(struct peer *peer);
/* One of its holds has ended. */
void peer_release(struct peer *peer);
/* One of a dropped peer's links has closed. */
void peer_link_closed(struct peer *peer);
/* It has no link: forgets the handshake, so that there can be another. */
void peer_start_over(struct peer *peer);

/* What the side that dials does beside the peer's own life. */
struct dialler {
	void (*no_link)(struct dialler *dialler, int status); /* all have failed, and closed */
	void (*halt)(struct dialler *dialler);	 /* the peer is up or dropped: do nothing more */
	void (*report)(struct dialler *dialler); /* run the connect's callback, and free it */
	bool has_fallback;			 /* both sides have a provider to fall back to */
};

static inline bool peer_is_up(const struct peer *peer)
{
	return peer->state == PEER_UP;
}

static inline void peer_schedule_send(struct peer *peer)
{
	loop_defer_send(peer->loop, &peer->send_task);
}

/* A rail may never say when it would take the post that it has refused. */
void peer_schedule_send_later(struct peer *peer);

/* Something now waits on it. That it no longer does is found out in due course. */
static inline void peer_start_waiting(struct peer *peer)
{
	if (!peer->liveness.awaited)
		liveness_begin_waiting(peer);
}

static inline void peer_fill_result(const struct peer *peer, fabrt_result_t *result)
{
	result->peer.id = table_id(peer);
	result->peer_data = peer->data;
}

/* Writes the one line of a result's detail. */
const char *peer_explain(const struct peer *peer, const struct failure *failure,
			 char text[DETAIL_SIZE]);

#endif
