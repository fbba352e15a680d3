/* Importing and exporting rkeys, the provider's keys that a native piece needs.
 *
 * A provider answers a bad access by dropping the connection. So before its first native piece with
 * a key, the initiator asks the owner, which replies with the rkeys, the length and the rights. The
 * initiator then checks each piece against those.
 *
 * Closing an MR does not stop a write that is arriving. So an export holds its memory until the
 * importer has released the rkeys, or has been dropped. An import's mapping, if it has one, lasts
 * as long as its rkeys. */
#ifndef FABRT_RMA_RKEYS_H
#define FABRT_RMA_RKEYS_H

#include "rma/transfer.h"

enum import_state {
	IMPORT_WANTED, /* the rkey request is yet to be packed */
	IMPORT_REQUESTED,
	IMPORT_VALID,
	IMPORT_REVOKED, /* released once its pieces have drained */
};

/* What this side knows about one of the peer's keys. */
struct import {
	struct range by_key;
	struct list node;
	struct peer *peer;
	enum import_state state;
	struct key key;
	struct record_rkey_reply limits;
	struct rail_key *rkeys; /* in the order of the reply; none if the memory is staged */
	unsigned rkey_count;
	struct rail_key inline_rkeys[2];
	struct mapping mapping; /* zero if there is none */
	struct list waiting;	/* transfers that wait for the reply */
	size_t pieces;		/* in flight */
};

/* Returns the import for @key, or NULL. */
struct import *import_find(struct rma_peer *rma, const struct key *key);
/* Finds the import for @key, or starts one. If it returns NULL, the caller must emulate. */
struct import *import_get(struct peer *peer, const struct key *key);
/* Makes the transfer wait for the reply, and starts the imports that it will need next. */
void import_await(struct import *import, struct transfer *transfer);
void import_piece_done(struct import *import);

/* The importer. rkeys_pack_requests returns 0, or the error of channel_put. */
int rkeys_pack_requests(struct peer *peer);
void rkeys_handle_reply(struct peer *peer, const struct record *record);
void rkeys_handle_revoke(struct peer *peer, const struct record *record);

/* The exporter. */
void rkeys_handle_request(struct peer *peer, const struct record *record);
/* Answers the requests that have waited for a region which is now pinned. */
void rkeys_answer_pinned(struct rma *rma);
void rkeys_handle_release(struct peer *peer, const struct record *record);
/* Asks each peer that has imported @mem to release it. */
void rkeys_revoke(struct mem *mem);
/* Makes what the peer has written through its rkeys visible to local devices, or drops the peer.
 * Call before anything that tells the peer that its writes have arrived. */
void rkeys_sync_devices(struct peer *peer);

/* Frees the peer's imports and exports. Returns whether the peer may still reach this side's
 * memory. */
bool rkeys_destroy(struct peer *peer);
/* The runtime is closing: no window waits any longer for a peer that has been dropped. */
void rkeys_forget_stragglers(struct rma *rma);

#endif
