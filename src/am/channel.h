/* A peer's two lanes of frames: packing, credits, and the receives that back them.
 *
 * Each side keeps a receive posted for every frame that the other may send, or fewer where the rail
 * allows. They start small, so that a quiet peer is cheap, and are replaced by large ones once the
 * sender says that it is cramped. */
#ifndef FABRT_AM_CHANNEL_H
#define FABRT_AM_CHANNEL_H

#include "peer/peer.h"
#include "runtime/pool.h"
#include "wire/frame.h"

/* What a runtime's channels share. */
struct frames {
	struct pool small, large;
	uint64_t sent, received;
};

void frames_init(struct frames *frames);
void frames_destroy(struct frames *frames);

/* Frames are counted in 64 bits here, and the low 32 go on the wire. */
struct lane_state {
	struct list unsent;
	uint64_t opened, sent, acknowledged;
	struct list unread;
	uint64_t arrived, consumed, granted;
};

struct channel {
	struct peer *peer;
	struct frames *frames;
	void (*on_frame)(struct channel *channel);
	struct lane_state lanes[LANES];
	struct list posted; /* sends and receives that the link holds */
	unsigned sending;
	size_t unsent_answers; /* in bytes */

	bool may_send_large, wants_large;
	bool growing;	  /* small receives are being replaced */
	bool takes_large; /* and all have been */
	unsigned small_receives;
	unsigned bare_received; /* since a frame last left */
	bool must_grant;	/* the other side should hear from here, even with nothing to say */
	bool probe_due, probe_out, echo_due;
};

/* @channel is zeroed. */
void channel_init(struct channel *channel, struct peer *peer, struct frames *frames,
		  void (*on_frame)(struct channel *channel));
int channel_post_receives(struct channel *channel);
/* The link has closed: frees the frames that it held, and those not yet read. */
void channel_reclaim(struct channel *channel);
/* Frees the frames that were never sent. */
void channel_destroy(struct channel *channel);

/* Packs a record. If no frame could hold all of its data, packs the start and shortens record->len.
 * A request gets -EAGAIN until the frame before it has been sent, and without a credit. */
int channel_put(struct channel *channel, struct record *record);

/* To take back the answers that are put after it. */
struct channel_mark {
	uint64_t opened;
	size_t unsent_answers;
};

static inline struct channel_mark channel_mark(const struct channel *channel)
{
	return (struct channel_mark){channel->lanes[LANE_ANSWER].opened, channel->unsent_answers};
}

void channel_rewind(struct channel *channel, struct channel_mark mark);

/* Sends the lane's frames, as far as credits reach. Returns whether it sent any. */
bool channel_send(struct channel *channel, enum lane lane);
/* Sends a bare header, if a grant, probe or echo is due that no frame has carried. */
void channel_send_due(struct channel *channel);
/* This side is leaving: makes a grant due for every answer that it has read. */
void channel_own_up(struct channel *channel);
/* Asks for an echo, which also says how far the frames sent so far have been consumed. */
void channel_probe(struct channel *channel);

/* The lane's next record, valid until the next call for that lane. False if none has arrived, or
 * the peer has just been dropped for a malformed one. */
bool channel_next(struct channel *channel, enum lane lane, struct record *record);

static inline bool channel_has_unread(const struct channel *channel, enum lane lane)
{
	return !list_empty(&channel->lanes[lane].unread);
}

#endif
