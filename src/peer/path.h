/* A peer's paths. A path joins one local rail to one of the peer's, by one link after another.
 *
 * Only the dialler opens links; the listener wishes for them. If there is a single path, its end is
 * the peer's. Otherwise a failed one is closed at both ends and tried again, and each side tells
 * the other when its end has closed: only then can nothing that was stuck on it arrive any more. */
#ifndef FABRT_PEER_PATH_H
#define FABRT_PEER_PATH_H

#include "rail/rails.h"
#include "wire/frame.h"

struct peer;

enum path_state {
	PATH_IDLE, /* it has no link */
	PATH_OPENING,
	PATH_UP,
	PATH_FAILING, /* it has refused a post, and what it has received is still to come */
	PATH_CLOSING,
};

struct path {
	struct peer *peer;
	struct rail *rail;
	enum path_state state;
	struct link *link;
	uint8_t local_index, remote_index; /* the places of its two rails in their sets */
	bool is_local;			   /* see struct rail_set; its end is the peer's */
	struct list node;
	struct path *next_on_rail;
	struct timer timer; /* whatever its state waits for */

	/* Links, by their attempt. */
	uint32_t attempt;      /* the latest */
	uint32_t closed_there; /* the other side has no end of this one, or of any before */
	uint32_t told;	       /* what it has been told of this side's */
	uint32_t unsettled;    /* the first whose end is yet to be confirmed there; or 0 */

	bool failed; /* and has not been up since */
	bool said_down;
	bool wished, wish_due;
	int status; /* of its last failure */
	unsigned failures;
	uint64_t up_since;

	/* One probe is out at a time. Its echo comes back on the same link. */
	uint64_t probes_wanted, probes, echoes;
	bool echo_due;
	bool heard; /* since the last check */
	unsigned strikes;
};

enum {
	MAX_FRAME_PATHS = 2
};

struct paths {
	/* Up, and used for frames. The second is there only if the first is. */
	struct path *frame_paths[MAX_FRAME_PATHS];
	bool is_multipath;
	bool owe_frames;  /* a probe or echo is due on one */
	bool owe_records; /* a wish is due, or word of a closed link */
	size_t max_frame;
	uint32_t max_frame_requests; /* as in the facts of the rail that carries frames */

	struct rail_set *rails; /* NULL until the handshake has chosen them */
	unsigned remote_rails;	/* 0 until known */
	struct path **by_rail;
	struct list all;
	unsigned links;
	struct timer check;
	unsigned silent_checks; /* in a row, in which no link has answered */
	uint64_t silent_at;	/* when the last such check was */

	/* Of the dialler: */
	struct rail_name *names;
	uint64_t remote_id;  /* what the other side calls this peer */
	bool is_vouched_for; /* a knock has come since the last check */
	bool abandoned;
	int local_error; /* why this side could not even start a link; peer->why has the words */
};

/* ---- path.c: one path's life ---- */

/* Finds or makes it. Without memory it drops the peer, and returns NULL. */
struct path *path_get(struct peer *peer, unsigned local_index, unsigned remote_index);
/* Has its first link opened, by whichever side does that. */
void path_want(struct path *path);
void path_open(struct path *path);
/* Accepts the request, unless the link before has yet to close. */
void path_accept(struct path *path, struct conn_request *request, struct link_token *token);
void path_fail(struct path *path, int status);
/* The link has refused a post: the path fails or, for -EAGAIN, the peer is woken before long. */
void path_post_refused(struct path *path, int status);
void path_close(struct path *path);
/* Has a path that failed while the peer was coming up tried again. */
void path_resume(struct path *path);
/* The other side has closed its end of this attempt, and of all before. */
void path_closed_there(struct path *path, uint32_t attempt);
/* The latest attempt of which this side has no end. */
uint32_t path_closed_here(const struct path *path);
struct link_id path_link_id(const struct path *path, uint32_t attempt);

static inline bool path_is_up(const struct path *path)
{
	return path->state == PATH_UP;
}

static inline bool path_owes_probe(const struct path *path)
{
	return path->probes_wanted > path->probes && path->probes == path->echoes;
}

#endif
