/* A transfer is one write or read: its spans, its pieces in flight, and its notification.
 *
 * A transfer normally ends and retires together, when its last piece is done. But a read that has
 * failed is abandoned: it ends as soon as neither a NIC nor a device copy can store into its
 * buffer. The data of its other pieces is discarded, and it retires when those have been answered.
 */
#ifndef FABRT_RMA_TRANSFER_H
#define FABRT_RMA_TRANSFER_H

#include "rma/rma.h"
#include "rma/strided.h"

/* A native span of at least this size is striped over the rails. */
#define MIN_STRIPED (128 * KIB)

/* The part [at, end) of a span that has yet to be posted. */
struct cursor {
	const struct span *span; /* NULL once everything has been posted */
	uint64_t at, end;
};

enum notify_state {
	NOTIFY_NONE,	/* the write has no notification, or that is finished */
	NOTIFY_WAITING, /* for the write's pieces */
	NOTIFY_QUEUED,
	NOTIFY_SENT,
};

struct transfer {
	struct peer_op op;
	struct list node; /* in one of the queues of peer->rma, or waiting for an import */
	struct transfer_queue *queue; /* the queue that it has joined last */
	struct span *spans;	      /* NULL once they have been released */
	/* If not NULL, `spans` are the layers of this request, and single_span is the cursor's. */
	struct strided *strided;
	uint32_t span_count;
	uint32_t next_span; /* the first that the cursor has not reached */
	struct cursor cursor;
	struct list lost;    /* pieces of a failed link, which the cursor takes next */
	uint32_t pieces;     /* in flight */
	uint32_t nic_reads;  /* of those, the native pieces of a read that cannot be abandoned */
	uint32_t stores;     /* copies of a read's data to a local device, in progress */
	uint32_t links_lost; /* links that broke under its pieces since a native piece last finished
			      */
	uint64_t lost_at;    /* when the last of those broke */
	uint64_t effects;    /* records and pieces that have been posted and not refused */
	uint64_t notify_value;
	uint64_t bytes;
	uint64_t submitted_at; /* 0 if the transfer is too small to be timed, or has ended */
	uint64_t elapsed;
	enum transfer_size size;
	enum notify_state notify;
	bool notifies_with_last; /* by RECORD_NOTIFY_LAST, right behind the last piece */
	bool is_write, high_pps;
	bool is_abandoned;
	bool must_emulate;    /* applies to the cursor's span */
	bool stays_emulated;  /* must_emulate applies to the later spans too */
	bool avoids_mappings; /* a span's memory has turned out not to be mapped */
	bool was_native, was_emulated, was_mapped;
	bool last_was_packed; /* the last piece is in the frame that is open now */
	bool must_sync;	      /* a NIC has written to a local device */
	struct span single_span;
};

struct piece {
	struct list in_peer;
	/* In a list of its path if it is native, in peer->rma->fetched, or in transfer->lost. */
	struct list node;
	struct transfer *transfer;
	const struct span *span;
	uint64_t at; /* offset within the span */
	size_t len;
	struct import *import; /* NULL if the piece is emulated */

	/* An emulated write from a device: */
	bool is_unsent;	  /* being fetched, or fetched and not yet packed */
	uint8_t *fetched; /* its data in host memory */
	/* An emulated read: */
	size_t received;
	bool is_answered; /* all data has arrived, or the target has refused */
	unsigned copies;  /* to a local device, in progress */
	int status;	  /* the first failure of the target or of a copy */

	/* A native piece: */
	struct rma_path *path;
	uint64_t confirming_echo; /* the number of the echo that confirms the write; or 0 */
	struct mr temporary_mr;	  /* of unregistered local memory; its rail is NULL if unused */
	struct rma_request request;

	struct span slice; /* what `span` points to, if the transfer is strided */
};

int transfer_submit(struct peer *peer, bool is_write, struct vector vector,
		    const fabrt_op_t *options);
int transfer_submit_strided(struct peer *peer, bool is_write, const fabrt_strided_t *request,
			    const fabrt_op_t *options);
/* Puts the transfer in the queue for what it needs next, or ends it. */
void transfer_schedule(struct transfer *transfer);
/* Stops posting. The transfer ends with the first such status, once its buffer is out of use. */
void transfer_fail(struct transfer *transfer, int status);
/* One of the transfer's `stores` has ended. Its piece is still in flight. */
void transfer_stored(struct transfer *transfer);
/* Whether the span should use native pieces. The peer is up. */
bool span_goes_native(const struct peer *peer, const struct span *span);

/* Whether the span should be copied through a mapping, if the owner grants one. */
static inline bool span_goes_mapped(const struct peer *peer, const struct span *span)
{
	return sharing_may_map(&peer->sharing, &span->key) && !span_is_on_device(span);
}

/* Moves the cursor past @len bytes that have been copied through a mapping. */
void transfer_copied(struct transfer *transfer, size_t len);
/* Call when a transfer that may have been in the mapped queue needs the peer. */
void transfer_await_peer(struct transfer *transfer);

/* Packs the queued notifications. Returns 0, or the error of channel_put. */
int transfer_pack_notifications(struct peer *peer);
void transfer_handle_notified(struct peer *peer, const struct record *record);

/* Creates a piece of at most @max_len bytes at the cursor. Call piece_posted or piece_free next.
 * Without memory, fails the transfer and returns NULL. */
struct piece *piece_new(struct transfer *transfer, size_t max_len);
/* Moves the cursor past the piece, and schedules the transfer again. */
void piece_posted(struct piece *piece);
void piece_free(struct peer *peer, struct piece *piece);
/* A piece that was posted with is_unsent has now been packed. */
void piece_sent(struct piece *piece);
/* The piece's link has failed, and the piece may or may not have arrived: posts it again. */
void piece_lost(struct piece *piece);
/* The target has applied the piece, or refused it with @status. */
void piece_finish(struct piece *piece, int status);

static inline struct transfer *transfer_at(struct list *node)
{
	return container_of(node, struct transfer, node);
}

static inline void transfer_queue_init(struct transfer_queue *queue)
{
	list_init(&queue->by_size[SMALL_TRANSFER]);
	list_init(&queue->by_size[LARGE_TRANSFER]);
	queue->small_lead = 0;
}

/* The transfer that posts the next piece. The queue is not empty. */
static inline struct transfer *transfer_queue_next(struct transfer_queue *queue)
{
	struct list *small = &queue->by_size[SMALL_TRANSFER];
	struct list *large = &queue->by_size[LARGE_TRANSFER];
	bool takes_large = list_empty(small) || (!list_empty(large) && queue->small_lead > 0);
	return transfer_at(takes_large ? large->next : small->next);
}

static inline struct piece *piece_at(struct list *node)
{
	return container_of(node, struct piece, node);
}

static inline uint8_t *piece_addr(const struct piece *piece)
{
	return address_plus(piece->span->addr, piece->at);
}

#endif
