/* Active messages: what a runtime, and each of its peers, keeps for them.
 *
 * session.c turns frames into records and back. outbox.c is the side that asks, serve.c runs
 * handlers, and target.c applies emulated writes and reads, and atomics. */
#ifndef FABRT_AM_SESSION_H
#define FABRT_AM_SESSION_H

#include <fabrt/message.h>

#include "am/channel.h"
#include "mem/regions.h"

struct session;

/* What src/rma adds to a session's frames. Packing returns 0 once it has nothing left that could
 * go, and else the error of channel_put. */
struct am_hooks {
	int (*pack_urgent)(struct session *session); /* nothing may overtake these */
	int (*pack_bulk)(struct session *session);   /* takes turns with messages */
	void (*take)(struct session *session, const struct record *record);
	void (*probed)(struct session *session); /* the echo will vouch for all that has arrived */
	void (*echo)(struct path *path); /* all that was posted before its probe has arrived */
};

struct am {
	struct loop *loop;
	struct regions *regions;
	const struct am_hooks *hooks;
	struct frames frames;
	struct buffers buffers;
	struct ranges methods;
	struct handler *recent_handlers[64]; /* by the low bits of their method */
	struct table requests, copies;
	uint64_t staged_bytes;
};

/* A message or reply that spans frames. */
struct assembly {
	struct record first;
	uint8_t *bytes; /* NULL if there was no memory: then the parts are only counted */
	uint32_t len;
	bool open;
};

struct session {
	struct peer peer;
	struct am *am;
	struct channel channel;
	struct list outbox;
	struct list sends;	/* that have left and are unanswered, oldest first */
	uint64_t sends_handled; /* of those: an answer has come, and their callbacks are next */
	bool messages_first;	/* in the next frame */
	uint64_t held_until;	/* this many frames of answers have been consumed there */
	struct assembly assemblies[LANES];
	struct task resume;
	bool is_paused;
	uint64_t message_arrived_at; /* the start of the latest that has a timeout */
	struct list requests;	     /* its calls that await a reply from here */
	size_t request_count;
	int last_write_status;
	struct staged *last_write; /* if that is still on its way to a device */
	size_t being_copied;	   /* for its requests, in bytes */
};

void am_open(struct am *am, struct loop *loop, struct regions *regions,
	     const struct am_hooks *hooks);
void am_close(struct am *am);

static inline struct session *session_of(struct peer *peer)
{
	return container_of(peer, struct session, peer);
}

/* These serve struct peer_hooks. */
void session_init(struct peer *peer, struct am *am);
void session_path_made(struct path *path);
int session_link_made(struct path *path);
void session_link_closed(struct path *path);
void session_redial(struct peer *peer);
void session_up(struct peer *peer);
void session_pump(struct peer *peer);

bool session_awaited(struct peer *peer);
void session_parting(struct peer *peer);
void session_hear_out(struct peer *peer);
void session_destroy(struct peer *peer);

/* While it is paused, no request is taken from it. */
void session_pause(struct session *session, bool is_paused);

/* Packs an answer, or its start. The other side would wait for a lost one for ever, so without
 * memory it drops the peer, and returns false. */
bool session_answer(struct session *session, struct record *record);
/* Likewise, for one that holds only a status. */
void session_acknowledge(struct session *session, enum record_type type, uint64_t id, int status);
/* Packs an answer that nothing submitted later may overtake: until the other side has dealt with
 * it, no request leaves. */
void session_announce(struct session *session, struct record *record);

static inline bool session_is_held(const struct session *session)
{
	return session->held_until > session->channel.lanes[LANE_ANSWER].acknowledged;
}

#endif
