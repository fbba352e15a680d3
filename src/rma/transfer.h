/* A write or read: its segments, its pieces under way, and its notice. */
#ifndef FABRT_RMA_TRANSFER_H
#define FABRT_RMA_TRANSFER_H

#include "rma/remote.h"
#include "rma/spans.h"

#define STRIPED_FROM (128 * KIB)

/* Part of a span that has yet to be posted. */
struct stretch {
	const struct span *span; /* NULL if there is none */
	uint64_t at, end;
};

enum notification {
	NOTIFICATION_NONE,
	NOTIFICATION_OWED,
	NOTIFICATION_QUEUED,
	NOTIFICATION_SENT
};

struct transfer {
	struct peer_op peer_op;
	struct list queued; /* in one of its remote's lists, or waiting for a lease */
	struct span *spans; /* NULL once it has let go of them */
	uint32_t count;
	uint32_t next;	      /* the first span that has not been begun */
	struct stretch ahead; /* what is being posted */
	struct list lost;     /* pieces that a failed link has given back; they come next */
	uint32_t pieces;      /* under way */
	uint64_t effects;     /* pieces that have been posted and not refused */
	uint64_t notify;
	enum notification notification;
	bool notification_trails; /* it goes right behind the last piece, and takes that one's
				     status */
	bool is_write, high_pps;
	bool must_emulate; /* what is being posted */
	bool was_native, was_emulated;
	bool last_was_packed; /* into the frame that is open now */
	bool must_flush;      /* a NIC has written to a device here */
	struct span only;
};

struct piece {
	struct list node;
	struct transfer *transfer;
	const struct span *span;
	uint64_t at; /* within it */
	size_t len;
	size_t received;       /* by an emulated read */
	struct import *import; /* NULL if it is emulated */

	/* Of an emulated one whose local memory is on a device: */
	uint8_t *data; /* fetched, for a write */
	bool is_unsent;
	unsigned copies; /* under way, for a read */
	int status;	 /* the first failure of those, or of the peer */
	bool is_answered;

	/* Of a native one: */
	struct list in_route; /* or in its transfer's lost, or its remote's fetched */
	struct route *route;
	uint64_t proof; /* the echo that shows that the target can see it */
	struct mr pin;	/* of memory that is not registered; without a rail if there is none */
	struct rma_request move;
};

int transfer_submit(struct remote *remote, bool is_write, struct vector vector,
		    const fabrt_op_t *options);

/* Queues it for what it needs next, or ends it. */
void transfer_schedule(struct transfer *transfer);
/* Posts no more, and has it end with @status once its pieces have drained. The first status stays.
 */
void transfer_fail(struct transfer *transfer, int status);

/* A piece at the transfer's position, with at most @most bytes. Without memory: fails the transfer,
 * and returns NULL. Follow it with piece_posted or piece_free. */
struct piece *piece_new(struct transfer *transfer, size_t most);
/* Moves the transfer past piece->len bytes, and to the back of its next queue. */
void piece_posted(struct piece *piece);
void piece_free(struct remote *remote, struct piece *piece);
/* One that was posted unsent has been packed. */
void piece_sent(struct piece *piece);
/* Its link has failed, and it may or may not have arrived: has it posted again. */
void piece_lose(struct piece *piece);
/* The peer has taken or refused it. */
void piece_finish(struct piece *piece, int status);

/* As in struct am_hooks. */
int notifications_pack(struct remote *remote);
void notification_acknowledged(struct remote *remote, uint64_t id);

static inline uint8_t *piece_addr(const struct piece *piece)
{
	return address_plus(piece->span->addr, piece->at);
}

static inline struct remote *transfer_remote(const struct transfer *transfer)
{
	return remote_of(transfer->peer_op.peer);
}

/* Whether the span is for the local rail, of a peer that has NICs beside it. */
static inline bool span_takes_shortcut(const struct span *span, const struct rail_set *set)
{
	return set->has_local && !span_is_on_device(span) && !key_is_for_device(&span->key);
}

/* Whether the peer's rails would carry the span by themselves. The peer is up. */
bool remote_goes_native(struct remote *remote, const struct span *span);

#endif
