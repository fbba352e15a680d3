#include "rma/mapped.h"

#include "rma/rkeys.h"
#include "wire/bytes.h"

/* What one call of mapped_copy may cost, and what a span costs beside its data, in bytes. */
#define BATCH (256 * KIB)
#define SPAN_COST 128

/* While the channel holds requests, the other queues make an access wait. */
static struct import *find_import(struct peer *peer, const struct key *key, bool may_ask)
{
	if (!peer->sharing.may_map || channel_holds_requests(peer->channel))
		return NULL;
	struct import *import = import_find(peer->rma, key);
	return import || !may_ask ? import : import_get(peer, key);
}

static enum mapping_state state_of(const struct import *import)
{
	if (!import)
		return MAPPING_NONE;
	if (import->mapping.addr)
		return MAPPING_READY;
	return import->state == IMPORT_VALID ? MAPPING_NONE : MAPPING_PENDING;
}

enum mapping_state mapped_find(struct peer *peer, const struct key *key, bool may_ask,
			       const struct mapping **mapping)
{
	const struct import *import = find_import(peer, key, may_ask);
	*mapping = import ? &import->mapping : NULL;
	return state_of(import);
}

/* Copies from the cursor on, for as long as the spans have the key of @import and the batch has
 * room. Returns the status of a span that is refused, or 0. */
static int copy_spans(struct transfer *transfer, const struct import *import, uint64_t *spent)
{
	const struct mapping *mapping = &import->mapping;
	const struct cursor *cursor = &transfer->cursor;
	do {
		const struct span *span = cursor->span;
		int rc = access_check(mapping->rights, mapping->len,
				      transfer->is_write ? FABRT_REMOTE_WRITE : FABRT_REMOTE_READ,
				      span->offset, span->len);
		if (rc < 0)
			return rc;
		size_t len = min_u64(cursor->end - cursor->at, BATCH - *spent);
		uint8_t *local = address_plus(span->addr, cursor->at);
		uint8_t *remote = mapping->addr + span->offset + cursor->at;
		if (len > 0)
			copy_bytes(transfer->is_write ? remote : local,
				   transfer->is_write ? local : remote, len);
		sharing_count(&import->peer->sharing, transfer->is_write, len);
		*spent += len + SPAN_COST;
		transfer_copied(transfer, len);
	} while (cursor->span && *spent < BATCH && !span_is_on_device(cursor->span) &&
		 keys_are_same(&cursor->span->key, &import->key));
	return 0;
}

NOINLINE static void leave_to_owner(struct transfer *transfer, struct import *import)
{
	transfer_await_peer(transfer);
	if (state_of(import) == MAPPING_PENDING) {
		import_await(import, transfer);
		return;
	}
	transfer->avoids_mappings = true;
	transfer_schedule(transfer);
}

static void advance(struct peer *peer, struct transfer *transfer, uint64_t *spent)
{
	struct import *import = find_import(peer, &transfer->cursor.span->key, true);
	if (state_of(import) != MAPPING_READY) {
		*spent += SPAN_COST;
		leave_to_owner(transfer, import);
		return;
	}
	int rc = copy_spans(transfer, import, spent);
	if (rc < 0) {
		*spent += SPAN_COST;
		transfer_fail(transfer, rc);
		return;
	}
	transfer_schedule(transfer);
	if (transfer->cursor.span && transfer->queue != &peer->rma->mapped_queue)
		transfer_await_peer(transfer);
}

/* With progress=thread, the end of one transfer puts a fenced one in the queue at once. The CPU
 * must not reorder their accesses, so the memory barrier of sharing_enter comes between them. */
void mapped_copy(struct peer *peer)
{
	struct transfer_queue *queue = &peer->rma->mapped_queue;
	uint64_t spent = 0;
	while (!transfer_queue_is_empty(queue) && spent < BATCH && peer_is_up(peer)) {
		bool may_start_fenced = !list_empty(&peer->op_queue.fenced);
		advance(peer, transfer_queue_next(queue), &spent);
		if (may_start_fenced)
			sharing_enter(&peer->sharing);
	}
}
