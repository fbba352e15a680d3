#include "rail/local/outflow.h"

#include <string.h>

#include "rail/local/exposures.h"
#include "rail/local/naps.h"

/* The reader copies one entry out while the next is copied in. */
#define LARGEST_ENTRY (32 * KIB)
#define STREAMED_FROM (2 * KIB)

enum {
	QUEUES = 3
};

static uint64_t taken_there(const struct local_link *link)
{
	return atomic_load_explicit(&link->in.memory->taken, memory_order_acquire);
}

static void learn_taken(struct local_link *link)
{
	uint64_t taken = taken_there(link);
	if (taken < link->out.taken || taken > link->out.at) {
		link_fail(link, -EPROTO);
		return;
	}
	link->has_news |= taken != link->out.taken;
	link->out.taken = taken;
}

/* The next entry, with as much of @left bytes as it takes. ENTRY_NONE if there is no room. */
static struct entry_head plan_entry(struct local_link *link, enum entry_kind kind, size_t left)
{
	size_t most = min_u64(LARGEST_ENTRY + RING_LINE, ring_to_end(&link->out));
	size_t len = min_u64(left, most - entry_data_at(kind));
	size_t size = entry_size(kind, len);
	if (!ring_has_room(&link->out, size))
		learn_taken(link);
	if (!ring_has_room(&link->out, size))
		return (struct entry_head){.kind = ENTRY_NONE};
	return (struct entry_head){(uint8_t)kind, len == left, (uint32_t)len};
}

static void put_data(struct local_link *link, struct entry_head head, const uint8_t *from)
{
	uint8_t *to = ring_place(&link->out, link->out.at) + entry_data_at(head.kind);
	if (head.kind != ENTRY_FRAME && head.len >= STREAMED_FROM)
		ring_stream(to, from, head.len);
	else
		memcpy(to, from, head.len);
	ring_publish(&link->out, head);
}

/* Each of these puts one entry for the first of its queue, and is false if it has put none. */

static bool put_send(struct local_link *link)
{
	struct queued *send = &first_post(&link->sends)->queued;
	struct entry_head head = plan_entry(link, ENTRY_FRAME, send->len - send->moved);
	if (!head.kind)
		return false;
	put_data(link, head, send->from + send->moved);
	send->moved += head.len;
	if (head.is_last)
		list_move(&link->leaving, &send->node);
	return true;
}

static bool put_move(struct local_link *link)
{
	struct rma_request *move = move_of(first_post(&link->moves));
	struct queued *queued = &move->post.queued;
	struct entry_head head = move->is_write
					 ? plan_entry(link, ENTRY_WRITE, move->len - queued->moved)
					 : plan_entry(link, ENTRY_READ, 0);
	if (!head.kind)
		return false;
	ring_set_field(&link->out, ENTRY_KEY_AT, move->key);
	ring_set_field(&link->out, ENTRY_ADDRESS_AT, move->address + queued->moved);
	ring_set_field(&link->out, ENTRY_WANTED_AT, move->is_write ? 0 : move->len);
	put_data(link, head, (const uint8_t *)move->local + queued->moved);
	queued->moved += head.len;
	queued->done_at = link->out.at;
	if (head.is_last)
		list_move(move->is_write ? &link->leaving : &link->reading, &queued->node);
	return true;
}

static void forget_read(struct local_link *link, struct owed_read *read)
{
	list_remove(&read->node);
	link->owed_count--;
	table_remove(&local_of(link->link.rail)->owed_reads, read);
}

/* The key is looked up for each entry, since the memory may have been concealed meanwhile. */
static bool put_owed(struct local_link *link)
{
	struct owed_read *read = list_first(&link->owed_reads, struct owed_read, node);
	struct entry_head head = plan_entry(link, ENTRY_DATA, read->left);
	if (!head.kind)
		return false;
	const uint8_t *from = local_reach(local_of(link->link.rail), read->key, MR_REMOTE_READ,
					  read->address, read->left);
	if (!from) {
		link_fail(link, -EPROTO);
		return false;
	}
	put_data(link, head, from);
	read->address += head.len;
	read->left -= head.len;
	if (head.is_last)
		forget_read(link, read);
	return true;
}

/* The queues take turns, and one that finds no room keeps its turn. A fast reader makes room for
 * ever, so this stops after a ring's worth. */
static bool fill(struct local_link *link)
{
	const struct list *queues[QUEUES] = {&link->sends, &link->moves, &link->owed_reads};
	static bool (*const puts[QUEUES])(struct local_link *) = {put_send, put_move, put_owed};
	uint64_t start = link->out.at;
	for (unsigned empty = 0; empty < QUEUES && link->out.at - start < link->out.capacity;) {
		unsigned turn = link->next_turn;
		if (list_empty(queues[turn]))
			empty++;
		else if (puts[turn](link))
			empty = 0;
		else
			break;
		link->next_turn = (turn + 1) % QUEUES;
	}
	return link->out.at != start;
}

static void count_post(struct local_link *link, size_t tx_bytes, bool rings)
{
	struct rail *rail = link->link.rail;
	rail->tx_bytes += tx_bytes;
	rail->posts++;
	rail->doorbells += rings;
	if (rings)
		link_ring_bell(link, NAP_ASLEEP);
	link_rouse(link);
	link->busy_at = local_of(rail)->loop->now;
}

/* Returns how much of it has found room. */
static size_t put_frame(struct local_link *link, const uint8_t *from, size_t len)
{
	size_t moved = 0;
	while (moved < len) {
		struct entry_head head = plan_entry(link, ENTRY_FRAME, len - moved);
		if (!head.kind)
			break;
		put_data(link, head, from + moved);
		moved += head.len;
	}
	return moved;
}

FAST_PATH int outflow_send(struct link *base, struct post *post, const void *from, size_t len)
{
	struct local_link *link = local_link_of(base);
	if (link->state != LOCAL_UP)
		return -ECONNRESET;
	size_t moved = list_empty(&link->sends) ? put_frame(link, from, len) : 0;
	count_post(link, len, true);
	if (moved == len)
		return LINK_SENT;
	post->link = base;
	post->queued = (struct queued){.from = from, .len = len, .moved = moved};
	list_append(&link->sends, &post->queued.node);
	link->has_news = true;
	return 0;
}

int outflow_move(struct link *base, struct rma_request *move, bool more)
{
	struct local_link *link = local_link_of(base);
	if (link->state != LOCAL_UP)
		return -ECONNRESET;
	bool is_first = list_empty(&link->moves) && list_empty(&link->sends);
	move->post.link = base;
	move->post.queued = (struct queued){0};
	list_append(&link->moves, &move->post.queued.node);
	if (is_first)
		put_move(link);
	link->has_news |= !list_empty(&link->moves);
	count_post(link, move->is_write ? move->len : 0, !more);
	return 0;
}

/* A write is done once the other side has taken it, which is when it has landed. */
static bool end_posts(struct local_link *link)
{
	bool ended = false;
	while (link->state == LOCAL_UP && !list_empty(&link->leaving) &&
	       first_post(&link->leaving)->queued.done_at <= link->out.taken) {
		struct post *post = first_post(&link->leaving);
		list_remove(&post->queued.node);
		post->done(post, 0);
		ended = true;
	}
	return ended;
}

bool outflow_poll(struct local_link *link)
{
	learn_taken(link);
	bool filled = link->state == LOCAL_UP && fill(link);
	if (filled)
		link_ring_bell(link, NAP_ASLEEP);
	link->has_news = filled;
	return end_posts(link) || filled;
}

bool outflow_is_stuck(const struct local_link *link)
{
	return !outflow_waits(link) || (!link->has_news && taken_there(link) == link->out.taken);
}

void outflow_forget_reads(struct local_link *link)
{
	list_each (node, &link->owed_reads)
		forget_read(link, container_of(node, struct owed_read, node));
}
