#include "am/am.h"

static void deliver(struct peer *peer, const struct record *whole)
{
	if (whole->type == RECORD_REPLY)
		outbox_handle_answer(peer, whole);
	else
		serve_message(peer, whole);
}

static struct partial_message *partial_for(struct peer *peer, const struct record *record)
{
	return &peer->am->partial[record_lane(record->type, LANE_REQUEST)];
}

static void uncharge(struct peer *peer, struct partial_message *partial)
{
	if (partial->charged)
		budget_release(&peer->peers->budget, partial->charged);
	partial->charged = 0;
}

void am_uncharge_message(struct peer *peer)
{
	uncharge(peer, &peer->am->partial[LANE_REQUEST]);
}

/* The size of a reply is unknown until the handler has run, so the method's earlier replies decide.
 * A large call that has arrived waits ahead of all others, so that no further message is admitted
 * while the budget does not count it. */
NOINLINE bool am_admit(struct peer *peer, const struct record *record)
{
	const struct partial_message *partial = partial_for(peer, record);
	bool is_part = record->type == RECORD_MESSAGE_PART;
	const struct record *first = is_part ? &partial->first : record;
	bool is_large = first->message.total > OWN_SHARE;
	if (is_large && !is_part)
		return budget_admit(peer, QUEUE_LAST);
	size_t received = (is_part ? partial->parts.len : 0) + record->len;
	if (first->type != RECORD_CALL || received != first->message.total ||
	    !serve_replies_large(peer->am->shared, first->message.code))
		return true;
	if (budget_admit(peer, is_large ? QUEUE_FIRST : QUEUE_LAST))
		return true;
	am_uncharge_message(peer);
	return false;
}

NOINLINE bool am_runs_handler(const struct peer *peer, const struct record *record)
{
	const struct reassembly *parts = &peer->am->partial[LANE_REQUEST].parts;
	if (peer->peers->drain_stage)
		return false;
	if (record->type == RECORD_MESSAGE_PART)
		return parts->len + record->len == parts->size;
	return (record->type == RECORD_SEND || record->type == RECORD_CALL) &&
	       record->len == record->message.total;
}

static void free_partial(struct peer *peer, struct partial_message *partial)
{
	if (partial->parts.buffer)
		buffers_put(&peer->peers->buffers, partial->parts.buffer, partial->parts.size);
	uncharge(peer, partial);
	partial->parts = (struct reassembly){0};
}

/* If there was no memory for the buffer, the parts are discarded and the message fails. */
NOINLINE void am_handle_part(struct peer *peer, const struct record *record)
{
	struct partial_message *partial = partial_for(peer, record);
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
	struct partial_message *partial = partial_for(peer, record);
	size_t total = record->message.total;
	if (record->type != RECORD_REPLY && record->message.timeout_ms)
		peer->am->message_arrived_at = channel_request_frame(peer->channel)->arrived_at;
	if (partial->parts.size > 0 || record->status < 0) {
		peer_drop_malformed(peer, "the start of a message");
	} else if (record->len == total) {
		deliver(peer, record);
	} else {
		partial->first = *record;
		partial->parts = (struct reassembly){
			.buffer = buffers_get(&peer->peers->buffers, total), .size = total};
		if (total > OWN_SHARE) {
			/* While memory is short, no peer should get more credit. */
			struct budget *budget = &peer->peers->budget;
			partial->charged = partial->parts.buffer ? total : budget->limit;
			budget_charge(budget, partial->charged);
		}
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

void am_discard_partial(struct peer *peer)
{
	for (size_t i = 0; i < COUNT_OF(peer->am->partial); i++)
		free_partial(peer, &peer->am->partial[i]);
}
