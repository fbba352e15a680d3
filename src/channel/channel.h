/* A channel carries one peer's records reliably and in order, in frames, over the peer's paths.
 *
 * Each direction has a lane for requests, one for answers and, from wire version 2, one for the
 * requests of transfers. A lane numbers its frames, and a frame header acks the frames that its
 * sender has consumed. Two things limit the frames in flight on a lane: the credit, which protects
 * the receiver's memory (credit.c), and the send window, which keeps the link's queue short. In
 * version 1 the credit is four frames, and there is no send window.
 *
 * pack.c packs records into frames. A lane's last unsent frame is its open frame, which takes the
 * next record. send.c sends the frames, and sends them again after a link has failed.
 * receive.c puts frames back in order and reads their records.
 *
 * A peer with a single path starts with small receives, so that an idle peer is cheap. The receiver
 * replaces them with large ones when the sender sets FRAME_WANTS_LARGE. */
#ifndef FABRT_CHANNEL_CHANNEL_H
#define FABRT_CHANNEL_CHANNEL_H

#include <stdalign.h>

#include "channel/send_window.h"
#include "peer/peer.h"

/* The buffer in which a frame is packed and sent, or received and read. */
struct frame {
	struct post post;
	struct list node, in_retained;
	struct pool *pool;
	struct path *path; /* on which the frame was last posted; NULL once that link has closed */
	uint64_t number;   /* the units of its lane that come before it */
	uint64_t arrived_at;
	uint32_t size;		/* the capacity, including the header */
	uint32_t len;		/* bytes packed, or received */
	uint32_t cursor;	/* bytes read */
	uint32_t requests_left; /* how many more a frame of requests may hold; 0: no limit */
	bool ack_now;		/* FRAME_ACK_NOW */
	bool is_bulk;		/* long enough to be worth spreading over the frame paths */
	bool is_retained;	/* until it is acked, in case it has to be sent again */
	alignas(8) uint8_t bytes[];
};

/* What all of a runtime's channels share. */
struct channels {
	struct pool small_frames, large_frames;
	/* Completes each receive. It must call channel_receive. */
	void (*on_frame)(struct post *post, size_t len);
	uint64_t frames_sent, frames_received, frames_resent;
};

/* A position in a lane counts units from the lane's start. A unit is a block or, in wire version 1,
 * a frame. Positions have 64 bits, of which the wire carries the low 32. */
struct send_lane {
	struct list unsent; /* the last of these is the open frame */
	/* One more than the position at which the newest frame starts. Acks cover whole frames, so
	 * `acked` reaches this mark when every record that has been packed so far is acked. */
	uint64_t packed_mark;
	uint64_t sent, acked;
	uint64_t ack_requested; /* the end of the latest frame with FRAME_ACK_NOW */
	uint32_t credit;
	uint32_t wanted;      /* the credit that this side has asked for */
	uint32_t lowered_at;  /* the serial with which it last asked for less */
	uint64_t peak;	      /* the most that was in flight since the last idle check */
	struct list retained; /* sent and not acked, in order; only for a multipath peer */
	struct send_window window;
};

struct receive_lane {
	struct list unread; /* in order */
	struct list early;  /* arrived before an earlier frame; sorted by number */
	uint64_t arrived, consumed, acked;
	uint32_t granted, wanted; /* credit */
};

struct credits {
	uint32_t serial, remote_serial;
	bool update_due;
	struct timer idle_check; /* runs while this side asks for more than the initial credit */
};

struct channel {
	struct peer *peer;
	struct channels *shared;
	bool is_configured;
	bool counts_blocks;	 /* wire version 2 or later */
	enum lane transfer_lane; /* the lane of writes and reads */
	unsigned max_sends;	 /* that one link may hold */
	struct credits credits;

	struct send_lane tx[LANES];
	size_t unsent_answer_bytes;
	size_t charged_answer_bytes;  /* the part of those that the buffer budget counts */
	size_t answer_share;	      /* with no more than this unsent, requests never wait */
	uint64_t hold_requests_until; /* requests wait until the answer lane is acked this far */
	size_t retained_count;
	struct {
		uint64_t frame;
		uint32_t end;
	} last_handled; /* the position of the latest RECORD_HANDLED */
	bool wants_large, may_send_large;
	bool link_was_full;	  /* a link has had no room for a frame, in the last send task */
	bool sent_requests_first; /* in that task */

	struct receive_lane rx[LANES];
	bool posts_large;   /* each new receive is large */
	bool accepts_large; /* every posted receive is large */
	unsigned small_receives;
	unsigned header_only_received; /* since this side last sent a frame */
	/* A bit for each lane whose ack must be sent now, if necessary in a header-only frame. */
	unsigned acks_due;
};

/* path->frames */
struct path_frames {
	struct list posted; /* the sends and receives that the link holds */
	unsigned sends;	    /* how many of those are sends */
	size_t retained;    /* the retained frames that were last sent on this link */
	struct round_trip round_trip;
	bool probe_was_bulk;	  /* a bulk frame carried the outstanding probe */
	uint64_t echo_delay;	  /* the smoothed time from such a probe to its echo */
	uint64_t expected_blocks; /* the extra credit that the link has been told of */
};

/* Returns a frame with room for @size bytes, including the header; NULL if memory is short. */
static inline struct frame *frame_new(struct channels *shared, size_t size)
{
	struct pool *pool = size > FRAME_SMALL ? &shared->large_frames : &shared->small_frames;
	struct frame *frame = pool_get(pool);
	if (!frame) { /* the other pool's cache may hold the memory */
		pool_destroy(size > FRAME_SMALL ? &shared->small_frames : &shared->large_frames);
		frame = pool_get(pool);
	}
	if (!frame)
		return NULL;
	list_init(&frame->node);
	frame->pool = pool;
	frame->size = (uint32_t)size;
	frame->len = FRAME_HEADER_SIZE;
	frame->is_retained = false;
	return frame;
}

/* Takes the frame out of its list and, unless it is retained, frees it. */
static inline void frame_release(struct frame *frame)
{
	list_remove(&frame->node);
	if (!frame->is_retained)
		pool_put(frame->pool, frame);
}

static inline void frames_release(struct list *list)
{
	list_each (node, list)
		frame_release(container_of(node, struct frame, node));
}

static inline uint32_t frame_units(const struct channel *channel, const struct frame *frame)
{
	return channel->counts_blocks ? frame_blocks(frame->len) : 1;
}

/* Whether a send window on the peer's rails may get smaller than its base. Shared memory and RDMA
 * NICs deliver a whole base in under a millisecond, so they gain nothing from a smaller window. */
static inline bool peer_may_be_slow(const struct peer *peer)
{
	const struct rail_set *rails = peer->paths.rails;
	return !rails->transport->is_local && !rails->at[0]->caps->pins;
}

/* ---- credit.c ---- */

/* The lane is blocked: asks for the credit that its send window needs. */
void credit_request(struct channel *channel, struct send_lane *lane);
/* Grants as much of the credit that the peer wants for the lane as the budget now allows. */
void credit_grant(struct channel *channel, struct receive_lane *lane);
/* Tells the path's link how many bytes of frames the peer may have in flight. */
void credit_tell_link(struct path *path);
/* Returns what has been granted to the budget. */
void credit_discard(struct channel *channel);
void credit_write_update(const struct channel *channel, uint8_t *to);
/* Returns false if the update breaks the protocol. */
bool credit_handle_update(struct channel *channel, const uint8_t *bytes);

/* ---- send.c ---- */

void channels_init(struct channels *shared, void (*on_frame)(struct post *post, size_t len));
void channels_destroy(struct channels *shared);
/* @channel is zeroed. */
void channel_init(struct channel *channel, struct peer *peer, struct channels *shared);
/* The handshake has chosen the wire version and the rails, and no frame has been sent. */
void channel_configure(struct channel *channel);
/* Frees the frames that are unsent or retained. The peer has been dropped. */
void channel_discard_unsent(struct channel *channel);
/* Takes back the frames of a link that has closed. */
void channel_link_closed(struct path *path);

/* Moves a frame that has to wait into a smaller buffer, if that saves at least half. Returns the
 * frame, which has taken the old one's place in its list. */
struct frame *frame_compact(struct channel *channel, struct frame *frame);

/* Whether the lane's credit and send window allow another frame. Call only when there is one to
 * send, because a refusal starts a measurement of the window. */
bool channel_may_send(struct channel *channel, struct send_lane *lane);
/* Brings the buffer budget up to date with the unsent answers. */
void channel_charge_answers(struct channel *channel);

/* Sends the lane's frames, as far as its credit and window allow. Returns whether it sent any. */
bool channel_send(struct channel *channel, enum lane lane);
/* Sends again the frames that a failed link may have lost. The receiver discards duplicates. */
void channel_resend(struct channel *channel);
/* Sends a header-only frame for each ack, probe, echo or credit update that no other frame has
 * carried. */
void channel_send_headers(struct channel *channel);
/* Applies the acks in a received header. False if the header acks a frame that was never sent. */
bool channel_handle_acks(struct channel *channel, const struct frame_header *header);

static inline bool channel_holds_requests(const struct channel *channel)
{
	return channel->hold_requests_until > channel->tx[LANE_ANSWER].acked;
}

/* ---- pack.c ---- */

/* The most data that a record of this type can hold without being split. */
size_t channel_max_data(const struct channel *channel, enum record_type type);
/* Packs a record. If no frame could hold all of its data, packs the start and shortens record->len.
 * A request gets -EAGAIN if it needs a new frame that could not be sent at once. */
int channel_put(struct channel *channel, struct record *record);
/* Like channel_put, but shortens a long record so that it fills the open frame. */
int channel_fill(struct channel *channel, struct record *record);

/* Packs an answer, or the start of a piece's data. The peer would wait for a lost answer for ever,
 * so without memory this drops the peer and returns false. */
bool channel_answer(struct channel *channel, struct record *record);
/* Like channel_answer, for a record that holds only a status. */
void channel_answer_status(struct channel *channel, enum record_type type, uint64_t id, int status);
/* Packs an answer that no later request may overtake: requests wait until the peer has acked it. */
void channel_answer_before_requests(struct channel *channel, struct record *record);
/* Answers a send whose handler has run. Consecutive sends share one RECORD_HANDLED. */
void channel_answer_handled(struct channel *channel, uint64_t id);
/* Packs all parts of a reply, or none. */
int channel_put_reply(struct channel *channel, uint64_t id, uint32_t code, const uint8_t *data,
		      size_t len);

/* ---- receive.c ---- */

/* Posts the first receives of the path's new link. */
int channel_post_receives(struct path *path);
/* Takes a frame that has arrived, which may free it, and posts another receive. Returns the
 * header's FRAME_* flags; or -EPROTO, after dropping the peer. */
int channel_receive(struct frame *frame, size_t len);
/* Reads the lane's next record, which stays valid until the next call for that lane. False if none
 * has arrived, or if the record is malformed and the peer has been dropped. */
bool channel_next_record(struct channel *channel, enum lane lane, struct record *record);
/* Makes channel_next_record give @record, which it has just given, again. */
void channel_unread_record(struct channel *channel, enum lane lane, const struct record *record);
/* This side is leaving: makes an ack due for every answer that it has read. */
void channel_ack_final(struct channel *channel);
/* Frees the frames that have arrived, and forgets that they did. */
void channel_discard_received(struct channel *channel);

static inline bool channel_has_unread(const struct channel *channel, enum lane lane)
{
	return !list_empty(&channel->rx[lane].unread);
}

/* The frame of the request that has just been read. */
static inline const struct frame *channel_request_frame(const struct channel *channel)
{
	return list_first(&channel->rx[LANE_REQUEST].unread, struct frame, node);
}

#endif
