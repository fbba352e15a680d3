/* Emulated pieces, on both sides: they travel in frames, and the target checks and copies them. */
#ifndef FABRT_RMA_EMULATED_H
#define FABRT_RMA_EMULATED_H

#include "rma/transfer.h"

/* A copy to or from a device for an emulated piece. It holds the peer and the memory, so neither
 * FABRT_EVENT_PEER_DOWN nor the callback of a deregister comes before the copy has ended. */
struct staged_copy {
	struct copy copy;
	struct peer *peer;
	struct mem *mem;
	/* Runs even if the peer has been dropped. */
	void (*done)(struct staged_copy *staged, int status, const uint8_t *fetched);
	uint64_t piece_id; /* the initiator's */
	/* On the target: a RECORD_NOTIFY_LAST that waits for this copy. */
	bool has_notification;
	uint64_t notify_id, notify_value;
};

/* The initiator. emulated_pack returns 0 once no piece is ready, or the error of channel_put. */
int emulated_pack(struct peer *peer);
void emulated_start_fetches(struct peer *peer);
void emulated_handle_piece_done(struct peer *peer, const struct record *record);

/* The target. It also emits the notifications of native writes. */
void emulated_handle_write(struct peer *peer, const struct record *record);
void emulated_handle_read(struct peer *peer, const struct record *record);
void emulated_handle_notify(struct peer *peer, const struct record *record);

#endif
