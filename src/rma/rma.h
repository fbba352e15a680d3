/* Writes and reads: the state that the files of this folder share.
 *
 * spans.c checks a caller's segments. transfer.c plans a write or read, and ends it. A transfer is
 * cut into pieces of two kinds. An emulated piece travels in a frame, and emulated.c handles it on
 * both sides. A native piece is an RMA request that the rail carries out: native.c posts it, with
 * an rkey that rkeys.c has imported from the target. If the import has come with a mapping of the
 * target's memory (grants.c), there are no pieces, and mapped.c copies the data. */
#ifndef FABRT_RMA_RMA_H
#define FABRT_RMA_RMA_H

#include "channel/channel.h"
#include "mem/regions.h"
#include "mem/staging.h"

/* While the peer's requests have more than this being copied to or from devices, its lane of
 * transfers waits. In wire version 1 that lane has the messages too, but there an initiator's reads
 * stay below this. */
#define MAX_TARGET_COPY_BYTES (2 * STAGING_BUFFER_SIZE)

/* A link is long from this round-trip time on, and its large reads may then be emulated. See
 * would_starve_frames. */
#define LONG_ROUND_TRIP MILLISECOND
/* Below this round-trip time a link is short: the CPU limits its rate, and not its send window. */
#define SHORT_ROUND_TRIP (LONG_ROUND_TRIP / 4)

/* rt->rma */
struct rma {
	struct regions *regions;
	struct table pieces, imports, staged_copies;
	struct list transfers_awaiting_pins, exports_awaiting_pins;
	struct list stragglers;		 /* see rkeys.c */
	uint64_t mappings, mapped_bytes; /* of peers' memory, now */
	uint64_t native_ops, emulated_ops, mapped_ops, staged_bytes;
};

enum transfer_size {
	SMALL_TRANSFER,
	LARGE_TRANSFER,
};

/* Transfers that wait to post a piece. Large transfers are served in submit order, so that the
 * first ends early and its caller can submit another before the link is idle. Small transfers take
 * turns, and pass the large ones. While both kinds wait, each gets half of the bytes. */
struct transfer_queue {
	struct list by_size[2];
	int64_t small_lead; /* how many more bytes the small transfers have posted than the large */
};

static inline bool transfer_queue_is_empty(const struct transfer_queue *queue)
{
	return list_empty(&queue->by_size[SMALL_TRANSFER]) &&
	       list_empty(&queue->by_size[LARGE_TRANSFER]);
}

/* The state of traffic.c for one peer. */
struct reporting {
	bool is_unreported;   /* some path has bytes of which the peer has not been told */
	uint64_t burst_bytes; /* since the peer last had no native piece to post or in flight */
	uint64_t next_report_at;
	struct timer timer; /* runs while a report waits for next_report_at */
	struct peer *peer;
};

/* peer->rma */
struct rma_peer {
	struct rma *shared;
	bool always_emulates; /* one side has rma=emulated, or the rails have no RMA */

	/* Transfers, by what each needs next. */
	struct transfer_queue write_queue, read_queue; /* an emulated piece */
	struct transfer_queue fetch_queue; /* a copy from a device, for an emulated write */
	struct transfer_queue native_queue, mapped_queue;
	struct list notify_queue;
	struct list pieces; /* all of them, for teardown */

	/* Emulated pieces, as the initiator: */
	struct list fetched; /* pieces that have been copied from a device, and not yet packed */
	size_t fetch_bytes;  /* of those, and of the pieces that are being copied */
	size_t read_bytes;   /* requested and not yet received */
	struct send_window read_window;
	unsigned next_queue; /* which of the three queues packs next */
	/* As the target: */
	bool has_large_reads;		/* a read has had several pieces */
	int last_write_status;		/* for RECORD_NOTIFY_LAST */
	struct staged_copy *last_write; /* set while that write is being copied to a device */
	size_t target_copy_bytes;

	struct list paths_to_post; /* the paths that have queued native pieces */
	unsigned next_pair;	   /* rotates among equally busy pairs of rails */

	struct reporting traffic;

	struct ranges imports_by_key;
	struct import *recent_import; /* caches the last look-up; may be NULL */
	struct list imports, imports_to_request;
	struct list exports, revoked_exports;
	struct straggler
		*straggler;	  /* allocated with the first grant, so that a drop cannot fail */
	bool has_exported_device; /* the peer holds, or has held, an rkey for device memory */
	bool has_lost_link;
	bool has_logged_staging, has_logged_unmapped;
};

/* path->rma: the native pieces on one path. */
struct rma_path {
	struct path *path;
	struct list in_paths_to_post;
	/* The post batch: RMA requests that wait to be posted. */
	struct list batch;
	unsigned batch_len;
	unsigned posts_without_doorbell; /* in a row, each with FI_MORE */
	bool was_refused;		 /* the link refused the last post */

	struct list in_flight; /* pieces that are in the batch or posted */
	size_t bytes, posts;   /* of those */
	struct send_window window;
	enum {
		WINDOW_UNDECIDED,
		WINDOW_MEASURED,
		WINDOW_FIXED
	} window_kind;
	struct list unconfirmed; /* writes that have completed, and wait for an echo */
	size_t unconfirmed_count;
	size_t completions_until_probe; /* so that one probe confirms many writes; or 0 */
	uint64_t unreported_written, unreported_read; /* see traffic.h */
};

void rma_open(struct rma *rma, struct regions *regions);
/* Every peer has been freed. */
void rma_close(struct rma *rma);

/* peer->rma and path->rma are zeroed. */
void rma_peer_init(struct peer *peer, struct rma *shared);
void rma_path_init(struct path *path);
/* The peer's rails are now known: queues the transfers that were submitted before that. */
void rma_peer_up(struct peer *peer);
/* The peer's links have closed, and its operations have ended. */
void rma_peer_destroy(struct peer *peer);

/* The send task asks these three, so that a peer with no transfers never calls into src/rma. */
static inline bool rma_has_records(const struct rma_peer *rma)
{
	return !transfer_queue_is_empty(&rma->write_queue) ||
	       !transfer_queue_is_empty(&rma->read_queue) || !list_empty(&rma->fetched) ||
	       !list_empty(&rma->notify_queue) || !list_empty(&rma->imports_to_request);
}

static inline bool rma_has_native_work(const struct rma_peer *rma)
{
	return !transfer_queue_is_empty(&rma->native_queue) || !list_empty(&rma->paths_to_post);
}

static inline bool rma_may_fetch(const struct rma_peer *rma)
{
	return !transfer_queue_is_empty(&rma->fetch_queue) &&
	       rma->fetch_bytes < STAGING_BUFFER_SIZE;
}

#endif
