#include "am/am.h"

static void deliver(struct peer *peer, const struct record *whole)
{
	if (whole->type == RECORD_REPLY)
		outbox_handle_answer(peer, whole);
	else
		serve_message(peer, whole);
}

static void free_partial(struct peer *peer, struct partial_message *partial)
{
	if (partial->parts.buffer)
		buffers_put(&peer->peers->buffers, partial->parts.buffer, partial->parts.size);
	partial->parts = (struct reassembly){0};
}

/* If there was no memory for the buffer, the parts are discarded and the message fails. */
NOINLINE void am_handle_part(struct peer *peer, const struct record *record)
{
	struct partial_message *partial = &peer->am->partial[record_lane(record->type)];
	struct reassembly *parts = &partial->parts;
	struct record *whole = &partial->first;
	if (parts->size == 0 || record->id != whole->id ||
	    !reassembly_add(parts, record->data, record->len)) {
		peer_drop_malformed(peer, "a stray part of a message");
		return;
	}
	if (parts->len < parts->size)
		return;
	whole->status = parts->buffer ? 0 : -ENOMEM;
	whole->data = parts->buffer;
	whole->len = parts->len;
	deliver(peer, whole);
	free_partial(peer, partial);
}

void am_handle_message(struct peer *peer, const struct record *record)
{
	struct partial_message *partial = &peer->am->partial[record_lane(record->type)];
	size_t total = record->message.total;
	if (record->type != RECORD_REPLY && record->message.timeout_ms)
		peer->am->message_arrived_at = channel_request_arrived_at(peer->channel);
	if (partial->parts.size > 0 || record->status < 0) {
		peer_drop_malformed(peer, "the start of a message");
	} else if (record->len == total) {
		deliver(peer, record);
	} else {
		partial->first = *record;
		partial->parts = (struct reassembly){
			.buffer = buffers_get(&peer->peers->buffers, total), .size = total};
		am_handle_part(peer, record);
	}
}

void am_peer_init(struct peer *peer, struct am *am)
{
	peer->am->shared = am;
	list_init(&peer->am->outbox);
	list_init(&peer->am->unanswered);
	list_init(&peer->am->requests);
}

void am_peer_destroy(struct peer *peer)
{
	serve_discard_requests(peer);
	for (enum lane lane = 0; lane < LANES; lane++)
		free_partial(peer, &peer->am->partial[lane]);
}
