/* A peer's two lanes of frames: channel.c packs them, sender.c sends them, on whichever link and if
 * need be again, and receiver.c puts them back in order.
 *
 * A peer with a single path has small receives at first, so that a quiet one is cheap. They are
 * replaced by large ones once the sender says that it is cramped. */
#ifndef FABRT_AM_CHANNEL_H
#define FABRT_AM_CHANNEL_H

#include "am/frames.h"
#include "peer/peer.h"

enum {
	/* Half a window, so that one call at a time never needs a frame just for its grant. */
	GRANT_AFTER = FRAME_WINDOW / 2,
	/* Bare headers need no credit, but only so many can be under way: the grants of one window
	 * in each lane, a probe, an echo, and the news that large frames are taken. */
	BARE_FRAMES = LANES * FRAME_WINDOW / GRANT_AFTER + 3,
};

/* Frames are counted in 64 bits here, and the low 32 go on the wire. */
struct lane_state {
	struct list unsent;
	uint64_t opened, sent, acknowledged;
	struct frame *kept[FRAME_WINDOW]; /* by number; only if the peer has several paths */
	struct list unread;
	uint64_t arrived, consumed, granted;
	struct frame *early[FRAME_WINDOW]; /* by number */
};

/* What a path has for frames. */
struct line {
	struct path path;
	struct channel *channel;
	struct list posted; /* sends and receives that the link holds */
	unsigned sending;
	uint64_t timed_from; /* when the probe that is out left, if a full frame took it; or 0 */
	uint64_t lag;	     /* how long such a one takes to be echoed */
};

struct channel_events {
	void (*frame)(struct channel *channel);
	void (*probe)(struct channel *channel);
	void (*echo)(struct path *path);
};

struct channel {
	struct peer *peer;
	struct frames *frames;
	const struct channel_events *events;
	struct lane_state lanes[LANES];
	size_t unsent_answers; /* in bytes */
	struct {
		uint64_t frame;
		uint32_t end;
	} last_handled; /* where the latest RECORD_HANDLED is */

	bool may_send_large, wants_large;
	bool growing;	  /* small receives are being replaced */
	bool takes_large; /* and all have been */
	unsigned small_receives;
	unsigned bare_received; /* since a frame last left */
	bool must_grant;	/* the other side should hear from here, even with nothing to say */
};

static inline struct line *line_of(struct path *path)
{
	return container_of(path, struct line, path);
}

static inline bool lane_has_credit(const struct lane_state *lane)
{
	return lane->sent < lane->acknowledged + FRAME_WINDOW;
}

/* These two are zeroed. */
void channel_init(struct channel *channel, struct peer *peer, struct frames *frames,
		  const struct channel_events *events);
void line_init(struct line *line, struct channel *channel);
/* Every link has closed. */
void channel_destroy(struct channel *channel);

/* The most data that a record of this type takes without being split. */
size_t channel_most_data(const struct channel *channel, enum record_type type);
/* Packs a record. If no frame could hold all of its data, packs the start and shortens record->len.
 * A request gets -EAGAIN until the frame before it has been sent, and without a credit. */
int channel_put(struct channel *channel, struct record *record);

/* Likewise, but shortens it to fill the open frame. A frame costs the same however full it is. */
int channel_fill(struct channel *channel, struct record *record);

/* Counts one more send into the latest answer, if that is a RECORD_HANDLED and has yet to leave. */
bool channel_extend_handled(struct channel *channel);
/* One has just been put. */
void channel_note_handled(struct channel *channel);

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

/* Of the request that has just been read. */
static inline uint64_t channel_arrival(const struct channel *channel)
{
	return list_first(&channel->lanes[LANE_REQUEST].unread, struct frame, node)->arrived_at;
}

static inline bool channel_has_unread(const struct channel *channel, enum lane lane)
{
	return !list_empty(&channel->lanes[lane].unread);
}

#endif
