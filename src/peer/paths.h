/* A peer's paths, and failover between them.
 *
 * A path joins one of this side's rails to one of the peer's rails. It has one link at a time, and
 * each new link is a numbered attempt. Only the dialler opens links; the listener asks for one with
 * a link request record.
 *
 * If a peer has a single path, the failure of that path drops the peer. Otherwise both sides close
 * their end of a failed link and report that in a link closed record. Once both ends are closed,
 * nothing that was posted on the link can still arrive, so its pieces can be posted again.
 *
 * A path between two subnets is unproven until its first link comes up. The failure of an unproven
 * path shows that its rails cannot reach each other. Both sides then use other pairs of rails and
 * emit no event, and the dialler soon stops trying.
 *
 * docs/architecture.md has the state diagram. */
#ifndef FABRT_PEER_PATHS_H
#define FABRT_PEER_PATHS_H

#include "peer/liveness.h"
#include "rail/rails.h"
#include "wire/frame.h"

struct peer;
struct peers;

/* How long to wait for a link's last frames after the control connection has ended, or after the
 * link has refused a post. The link normally ends right behind those frames. It does not if it is
 * connectionless, or if a forked child holds it open. */
#define LAST_FRAMES_GRACE (200 * MILLISECOND)

enum path_state {
	PATH_UNUSED,	 /* nothing has needed the path yet */
	PATH_WANTED,	 /* listener only: a link request record is yet to be sent */
	PATH_REQUESTED,	 /* listener only: waiting for the dialler to open the link */
	PATH_CONNECTING, /* the first link is being opened */
	PATH_UP,
	PATH_DRAINING, /* the link has refused a post, but frames may still arrive on it */
	/* In these states the path has failed, and transfers do not wait for it. */
	PATH_CLOSING,
	PATH_DOWN,	   /* no link; the dialler tries again after a backoff */
	PATH_RECONNECTING, /* a later link is being opened, or the first one is overdue */
};

/* Attempt numbers. They start at 1, so 0 means none. */
struct attempts {
	uint32_t latest;
	uint32_t closed_remotely; /* the peer has closed its end of this attempt and all before */
	uint32_t reported;	  /* the same for this side, as far as the peer has been told */
	uint32_t unconfirmed;	  /* the first that is closed here but maybe not at the peer */
};

/* Counts of probes on the current link. One probe is outstanding at a time, and its echo returns on
 * the same link. */
struct probes {
	uint64_t wanted, sent, echoed;
	bool owes_echo;	  /* the peer has probed this link */
	bool owes_header; /* any frame on this link will show the peer that its frames arrive */
	uint64_t next_header_at; /* the earliest time to set owes_header again */
};

struct path {
	struct peer *peer;
	struct rail *rail;
	enum path_state state;
	struct link *link;
	/* The state of the layers above, which lies in the same allocation. */
	struct path_frames *frames;
	struct rma_path *rma;
	uint8_t local_index, remote_index; /* of the two rails, in their rail sets */
	struct list node;
	struct path *next_on_rail;
	struct timer timer; /* the timeout or backoff of the current state */

	struct attempts attempts;
	struct probes probes;
	int status;	   /* of the last failure */
	unsigned failures; /* since the path last stayed up for a while */
	uint64_t up_since;
	bool is_unproven;
	bool reported_down; /* the last event for this path was FABRT_EVENT_RAIL_DOWN */

	bool heard; /* a frame or completion has come since the last link check */
	struct path_liveness liveness;
};

enum {
	MAX_FRAME_PATHS = 2
};

struct paths {
	/* The paths that carry frames. Each is up, and the second is set only if the first is. */
	struct path *frame_paths[MAX_FRAME_PATHS];
	bool is_multipath;
	bool probes_due;  /* some path has a probe or an echo to send */
	bool records_due; /* some path has a link request or link closed record to send */
	size_t max_frame;
	uint32_t max_frame_requests; /* as in struct rail_caps */

	struct rail_set *rails; /* NULL until the handshake has chosen them */
	unsigned remote_rails;	/* how many rails the peer has; 0 until known */
	struct reach *reach;	/* by local index; NULL if any rail is taken to reach any other */
	struct path **by_rail;	/* by local index; chained through next_on_rail */
	struct list all;
	unsigned links; /* that have not finished closing */

	/* Only on the dialler: */
	struct rail_name *names; /* of the peer's rails */
	uint64_t remote_id;	 /* the listener's id for this connection */
	bool has_fallback;	 /* the two sides have another transport to try */
	bool is_abandoned;	 /* dialling has given this transport up */
	int start_error; /* why this side could not start a link; the text is in peer->why */
};

/* The events that the rails cause and src/core handles. No send or receive passes through these. */
struct path_events {
	/* Allocates a zeroed path with the state of the layers above; NULL if memory is short. */
	struct path *(*new_path)(void);
	/* A link is about to start, and needs its first receives. */
	int (*link_created)(struct path *path);
	/* The link has closed, and has returned every post. */
	void (*link_closed)(struct path *path);
	/* The peer has closed its end too, so nothing that was posted can still arrive. */
	void (*close_confirmed)(struct path *path);
	void (*first_link_up)(struct peer *peer);
	/* While dialling, every link has failed and closed. */
	void (*no_link)(struct peer *peer, int status);
	/* The peer is about to be dropped: dispatch the records that have arrived. Returns false
	 * if the time slice has ended first. */
	bool (*drain_received)(struct peer *peer);
};

void paths_init(struct peer *peer);
/* Closes every link. The peer has been dropped. */
void paths_close(struct peer *peer);
/* Frees the paths, whose links have closed, and leaves the state as after paths_init. */
void paths_destroy(struct peer *peer);

/* Gives the peer its rails. @message is the peer's proof or welcome. */
int paths_adopt_rails(struct peer *peer, struct rail_set *rails, const struct handshake *message);
/* Dialler: opens the first links to the rails that @welcome names. */
int paths_dial(struct peer *peer, const struct welcome *welcome);
/* Dialler: gives up on these rails. The no_link event follows once their links have closed. */
void paths_abandon(struct peer *peer);
/* Listener: accepts the link if its token proves that it belongs to a peer's handshake. */
void paths_handle_conn_request(struct peers *peers, struct conn_request *request);
/* Whether any path has a link on which something may still arrive. */
bool paths_have_open_link(const struct peer *peer);

/* Gives the next link request or link closed record to send; false if there is none. */
bool paths_next_record(struct peer *peer, struct record *record);
void paths_handle_record(struct peer *peer, const struct record *record);

/* Finds or creates a path, and has its first link opened if it has never had one. Without memory
 * it drops the peer and returns NULL. */
struct path *path_use(struct peer *peer, unsigned local_index, unsigned remote_index);
/* Closes the path's link and fails over; or drops the peer, if the path is essential. */
void path_fail(struct path *path, int status);
/* The link has refused a post. -EAGAIN means that its queue is full, and schedules a retry. A
 * shortage of memory or fds drops the peer with that status. After any other error the path drains
 * what has arrived, and then fails. */
void path_post_refused(struct path *path, int status);
/* Whether this is the only path that can carry frames, so that its failure drops the peer. */
bool path_is_essential(const struct path *path);

/* Requests a probe, unless one is outstanding. */
void path_probe(struct path *path);
/* Requests a probe that is sent after everything posted on the path so far. */
void path_probe_after_posts(struct path *path);

static inline struct path *path_at(struct list *node)
{
	return container_of(node, struct path, node);
}

static inline bool path_is_up(const struct path *path)
{
	return path->state == PATH_UP;
}

static inline bool path_has_failed(const struct path *path)
{
	return path->state >= PATH_CLOSING;
}

static inline bool path_owes_probe(const struct path *path)
{
	return path->probes.wanted > path->probes.sent && path->probes.sent == path->probes.echoed;
}

#endif
