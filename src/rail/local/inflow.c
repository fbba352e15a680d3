#include "rail/local/inflow.h"

#include <string.h>

#include "rail/local/exposures.h"
#include "rail/local/naps.h"

/* Room is given back in this many shares of the ring, or when a write waits for it. */
enum {
	SHARES = 8
};

int inflow_receive(struct link *base, struct post *post, void *to, size_t size)
{
	struct local_link *link = local_link_of(base);
	post->link = base;
	link->receive = post;
	link->receive_to = to;
	link->receive_size = size;
	link->received = 0;
	return 0;
}

/* The copy is what gets checked: the other side can change its ring at any time. */
static int take_frame(struct local_link *link, struct entry_head head, const uint8_t *data)
{
	struct post *post = link->receive;
	if (!post) /* its owner has dropped the peer, and may yet send a last frame */
		return 0;
	if (head.len > link->receive_size - link->received)
		return -EPROTO;
	memcpy(link->receive_to + link->received, data, head.len);
	link->received += head.len;
	if (head.is_last) {
		link->receive = NULL;
		post->done(post, link->received);
	}
	return 0;
}

static int take_write(struct local_link *link, struct entry_head head, const uint8_t *data)
{
	uint8_t *to =
		local_reach(local_of(link->link.rail), ring_field(&link->in, ENTRY_KEY_AT),
			    MR_REMOTE_WRITE, ring_field(&link->in, ENTRY_ADDRESS_AT), head.len);
	if (!to)
		return -EPROTO;
	memcpy(to, data, head.len);
	return 0;
}

/* It is set aside, or two sides that read from each other could wait for each other's room. */
static int take_read(struct local_link *link)
{
	if (link->owed_count == LOCAL_MAX_READS)
		return -EPROTO;
	struct owed_read *read = table_add(&local_of(link->link.rail)->owed_reads);
	if (!read)
		return -ENOMEM;
	read->key = ring_field(&link->in, ENTRY_KEY_AT);
	read->address = ring_field(&link->in, ENTRY_ADDRESS_AT);
	read->left = ring_field(&link->in, ENTRY_WANTED_AT);
	list_append(&link->owed_reads, &read->node);
	link->owed_count++;
	link->has_news = true;
	return 0;
}

static int take_data(struct local_link *link, struct entry_head head, const uint8_t *data)
{
	if (list_empty(&link->reading))
		return -EPROTO;
	struct post *post = first_post(&link->reading);
	struct rma_request *move = move_of(post);
	if (head.len > move->len - post->queued.moved)
		return -EPROTO;
	memcpy((uint8_t *)move->local + post->queued.moved, data, head.len);
	post->queued.moved += head.len;
	if (post->queued.moved == move->len) {
		list_remove(&post->queued.node);
		post->done(post, 0);
	}
	return 0;
}

static int take_entry(struct local_link *link, struct entry_head head)
{
	if (!ring_holds(&link->in, head))
		return -EPROTO;
	const uint8_t *data = ring_place(&link->in, link->in.at) + entry_data_at(head.kind);
	/* The next head is on its way while this entry is dealt with. */
	__builtin_prefetch(ring_place(&link->in, link->in.at + entry_size(head.kind, head.len)));
	switch (head.kind) {
	case ENTRY_FRAME:
		return take_frame(link, head, data);
	case ENTRY_WRITE:
		return take_write(link, head, data);
	case ENTRY_READ:
		return take_read(link);
	default:
		return take_data(link, head, data);
	}
}

static void say_taken(struct local_link *link)
{
	link->in.taken = link->in.at;
	atomic_store_explicit(&link->out.memory->taken, link->in.taken, memory_order_release);
	link_ring_bell(link, NAP_AWAITS_ROOM);
}

FAST_PATH void inflow_poll(struct local_link *link)
{
	struct ring *ring = &link->in;
	uint64_t end = ring->at + RING_CAPACITY, landed = 0;
	struct entry_head head;
	while (link->state == LOCAL_UP && ring->at < end && (head = ring_peek(ring)).kind) {
		int rc = take_entry(link, head);
		if (rc < 0) {
			link_fail(link, rc);
			return;
		}
		ring->at += entry_size(head.kind, head.len);
		if (head.kind == ENTRY_WRITE && head.is_last)
			landed = ring->at;
		if (ring->at - ring->taken >= ring->capacity / SHARES)
			say_taken(link);
		if (head.kind == ENTRY_FRAME && head.is_last)
			break;
	}
	if (landed > ring->taken)
		say_taken(link);
}
