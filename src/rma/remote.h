/* Writes and reads: what a runtime, and each of its peers, keeps for them.
 *
 * transfer.c plans an operation and ends it. emulated.c and native.c cut its pieces, and route.c
 * has the native ones from then on. A native piece needs the provider's key, which leases.c borrows
 * and loans.c lends. */
#ifndef FABRT_RMA_REMOTE_H
#define FABRT_RMA_REMOTE_H

#include "am/session.h"

struct rma {
	struct loop *loop;
	struct regions *regions;
	struct am am;
	struct peers peers;
	struct table pieces, imports;
	uint64_t native_ops, emulated_ops;
};

struct remote {
	struct session session;
	struct rma *rma;
	bool emulates; /* one side has rma=emulated, or rails without RMA */

	/* Transfers, by what they need next. Each list is served in turns. */
	struct list writes, reads, fetches, natives, notifications;
	struct list fetched; /* pieces of writes, copied from a device and yet to be packed */
	size_t bytes_being_fetched; /* those too */
	struct list pieces;
	size_t bytes_being_read; /* emulated */
	unsigned next_turn;
	struct list staged_routes; /* that have pieces yet to post */
	unsigned rotor;		   /* which of equally busy rails is next */

	struct ranges imports_by_key;
	struct list imports, lookups; /* the latter have yet to be asked for */
	struct list exports, revoked_exports;
	bool holds_device_keys; /* or has held any */
};

/* The peers that it makes carry both active messages and transfers. */
void rma_open(struct rma *rma, struct loop *loop, struct rails *rails, struct regions *regions);
/* Every peer has been freed. */
void rma_close(struct rma *rma);

static inline struct remote *remote_of(struct peer *peer)
{
	return container_of(peer, struct remote, session.peer);
}

static inline struct peer *peer_of(struct remote *remote)
{
	return &remote->session.peer;
}

#endif
