/* The provider keys that this side has borrowed from a peer.
 *
 * A provider answers a bad access by dropping the connection, so the owner vouches for a key before
 * its first native piece, and each piece is checked here against what the owner said. */
#ifndef FABRT_RMA_IMPORTS_H
#define FABRT_RMA_IMPORTS_H

#include "rma/remote.h"

enum import_state {
	IMPORT_WANTED,
	IMPORT_ASKED,
	IMPORT_GRANTED,
	IMPORT_REVOKED
};

struct import {
	struct range by_key;
	struct list node;
	struct remote *remote;
	enum import_state state;
	struct key key;
	struct record_rkey_reply rkey_reply;
	struct rail_key *rail_keys; /* in the order of the region's list of rails */
	unsigned rail_count;
	struct rail_key few[2];
	struct rail_key shortcut; /* if it is host memory, and the peer has one */
	bool has_local;
	struct list waiting; /* transfers */
	size_t pieces;
};

/* Finds the lease for @key, or starts asking for it. NULL if it can have none: emulate then. */
struct import *import_get(struct remote *remote, const struct key *key);
void import_piece_done(struct import *import);

/* As in struct am_hooks. */
int imports_pack(struct remote *remote);
void imports_take_grant(struct remote *remote, const struct record *record);
void imports_take_revoke(struct remote *remote, const struct record *record);
void imports_destroy(struct remote *remote);

#endif
