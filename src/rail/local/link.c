#include "rail/local/link.h"

#include <sys/eventfd.h>

#include "runtime/error.h"
#include "runtime/heap.h"

/* Longer data is split, so that the reader copies one entry out while the next is copied in. */
#define MAX_ENTRY_DATA (32 * KIB)
#define MIN_NONTEMPORAL_COPY (2 * KIB)
/* How long an idle link is still polled while other work keeps the loop awake. */
#define MIN_IDLE_POLL_TIME (200 * MICROSECOND)

enum {
	SEND_QUEUES = 3,
	/* The reader publishes its consumed count this often for each ring's worth of bytes. */
	UPDATES_PER_RING = 8,
};

/* The state of a queued post, kept in post->context. */
struct local_post {
	struct list node;
	const uint8_t *from; /* of a send */
	size_t len, copied;
	uint64_t done_at; /* the post completes when out.consumed reaches this value */
};

_Static_assert(sizeof(struct local_post) <= POST_CONTEXT_SIZE, "post->context is too small");

static struct local_post *state_of(struct post *post)
{
	return (struct local_post *)(void *)post->context;
}

static struct post *first_post(const struct list *queue)
{
	return container_of(list_first(queue, struct local_post, node), struct post, context);
}

static struct rma_request *first_request(const struct list *queue)
{
	return container_of(first_post(queue), struct rma_request, post);
}

static struct local_rail *rail_of(const struct local_link *link)
{
	return local_rail_of(link->link.rail);
}

/* ---- Memory registrations ---- */

struct local_mr {
	struct range key; /* a range of one value, the random rkey */
	uint8_t *addr;
	size_t len;
	uint32_t rights;
};

int local_register_host(struct rail *rail, void *addr, size_t len, uint32_t rights, struct mr *mr)
{
	struct local_rail *local = local_rail_of(rail);
	struct local_mr *made = heap_alloc(sizeof *made);
	if (!made)
		return fail(-ENOMEM, "no memory to register a region with the local rail");
	*made = (struct local_mr){.addr = addr, .len = len, .rights = rights};
	uint64_t key;
	do
		entropy_take(&local->loop->entropy, &key, sizeof key);
	while (ranges_find(&local->mrs, key, key));
	ranges_add(&local->mrs, &made->key, key, key);
	*mr = (struct mr){.rail = rail, .registration = made, .key = key};
	return 0;
}

void local_deregister(struct mr *mr)
{
	struct local_rail *local = local_rail_of(mr->rail);
	struct local_mr *made = mr->registration;
	local->recent_mr = NULL;
	ranges_remove(&local->mrs, &made->key);
	heap_free(made);
}

/* Returns the memory that a peer names, or NULL unless the MR covers it and allows @right. */
static uint8_t *resolve(struct local_rail *local, uint64_t key, uint32_t right, uint64_t address,
			uint64_t len)
{
	if (!local->recent_mr || local->recent_mr->key.first != key) {
		struct range *found = ranges_find(&local->mrs, key, key);
		if (!found)
			return NULL;
		local->recent_mr = container_of(found, struct local_mr, key);
	}
	const struct local_mr *mr = local->recent_mr;
	return mr->rights & right && range_fits(address, len, mr->len) ? mr->addr + address : NULL;
}

/* ---- Waking ---- */

/* ThreadSanitizer refuses to compile a C11 fence, and cannot see the other process anyway. */
static void full_fence(void)
{
#ifdef __SANITIZE_THREAD__
	__sync_synchronize();
#else
	atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* Wakes the peer if it sleeps and has asked for @reason, a WAKE_ON_* bit. Once for each sleep. */
static void wake_peer(struct local_link *link, uint64_t reason)
{
	full_fence();
	uint64_t state = atomic_load_explicit(&link->in.memory->sleep_state, memory_order_relaxed);
	if (!(state & reason) || state == link->woken_from)
		return;
	link->woken_from = state;
	eventfd_write(link->remote.wake_fd, 1);
}

void local_link_wake(struct local_link *link)
{
	struct local_rail *local = rail_of(link);
	if (list_linked(&link->node))
		return;
	if (link->state == LOCAL_UP)
		atomic_store_explicit(&link->out.memory->sleep_state, 0, memory_order_relaxed);
	link->busy_at = local->loop->now;
	list_append(&local->awake_links, &link->node);
	loop_wake_host(local->loop);
}

NOINLINE void local_link_fail(struct local_link *link, int status)
{
	if (link->state >= LOCAL_FAILED)
		return;
	link->state = LOCAL_FAILED;
	link->status = status;
	local_link_wake(link);
}

/* ---- Sending ---- */

static uint64_t consumed_by_peer(const struct local_link *link)
{
	return atomic_load_explicit(&link->in.memory->consumed, memory_order_acquire);
}

static void refresh_consumed(struct local_link *link)
{
	uint64_t consumed = consumed_by_peer(link);
	if (consumed < link->out.consumed || consumed > link->out.at) {
		local_link_fail(link, -EPROTO);
		return;
	}
	link->may_progress |= consumed != link->out.consumed;
	link->out.consumed = consumed;
}

/* Sizes the next entry for up to @left bytes. Its kind is ENTRY_NONE if the ring is full. */
static struct entry_head plan_entry(struct local_link *link, enum entry_kind kind, size_t left)
{
	size_t max_size = min_u64(MAX_ENTRY_DATA + CACHE_LINE, ring_to_end(&link->out));
	size_t len = min_u64(left, max_size - entry_data_at(kind));
	size_t size = entry_size(kind, len);
	if (!ring_has_room(&link->out, size))
		refresh_consumed(link);
	if (!ring_has_room(&link->out, size))
		return (struct entry_head){.kind = ENTRY_NONE};
	return (struct entry_head){(uint8_t)kind, len == left, (uint32_t)len};
}

static void put_entry(struct local_link *link, struct entry_head head, const uint8_t *from)
{
	uint8_t *to = ring_address(&link->out, link->out.at) + entry_data_at(head.kind);
	if (head.kind != ENTRY_FRAME && head.len >= MIN_NONTEMPORAL_COPY)
		ring_copy_nontemporal(to, from, head.len);
	else
		memcpy(to, from, head.len);
	ring_publish(&link->out, head);
}

/* The next three functions each write one entry for the head of a queue, or return false. */

static bool put_send(struct local_link *link)
{
	struct local_post *send = state_of(first_post(&link->sends));
	struct entry_head head = plan_entry(link, ENTRY_FRAME, send->len - send->copied);
	if (!head.kind)
		return false;
	put_entry(link, head, send->from + send->copied);
	send->copied += head.len;
	if (head.is_last)
		list_move(&link->in_ring, &send->node);
	return true;
}

static bool put_rma_request(struct local_link *link)
{
	struct rma_request *request = first_request(&link->rma_requests);
	struct local_post *state = state_of(&request->post);
	struct entry_head head =
		request->is_write ? plan_entry(link, ENTRY_WRITE, request->len - state->copied)
				  : plan_entry(link, ENTRY_READ, 0);
	if (!head.kind)
		return false;
	ring_set_field(&link->out, ENTRY_KEY_AT, request->key);
	ring_set_field(&link->out, ENTRY_ADDRESS_AT, request->address + state->copied);
	ring_set_field(&link->out, ENTRY_READ_LEN_AT, request->is_write ? 0 : request->len);
	put_entry(link, head, (const uint8_t *)request->local + state->copied);
	state->copied += head.len;
	state->done_at = link->out.at;
	if (head.is_last)
		list_move(request->is_write ? &link->in_ring : &link->reading, &state->node);
	return true;
}

static void free_peer_read(struct local_link *link, struct peer_read *read)
{
	list_remove(&read->node);
	link->peer_read_count--;
	table_remove(&rail_of(link)->peer_reads, read);
}

/* Looks the rkey up for each entry, because the MR may have been deregistered since the last. */
static bool put_read_data(struct local_link *link)
{
	struct peer_read *read = list_first(&link->peer_reads, struct peer_read, node);
	struct entry_head head = plan_entry(link, ENTRY_READ_DATA, read->left);
	if (!head.kind)
		return false;
	const uint8_t *from =
		resolve(rail_of(link), read->key, MR_REMOTE_READ, read->address, read->left);
	if (!from) {
		local_link_fail(link, -EPROTO);
		return false;
	}
	put_entry(link, head, from);
	read->address += head.len;
	read->left -= head.len;
	if (head.is_last)
		free_peer_read(link, read);
	return true;
}

void local_link_free_peer_reads(struct local_link *link)
{
	list_each (node, &link->peer_reads)
		free_peer_read(link, container_of(node, struct peer_read, node));
}

/* Serves the queues round-robin. A queue that finds the ring full goes first the next time. A fast
 * reader could keep freeing space, so one call writes at most one ring's worth. */
static bool fill_ring(struct local_link *link)
{
	const struct list *queues[SEND_QUEUES] = {&link->sends, &link->rma_requests,
						  &link->peer_reads};
	static bool (*const put[SEND_QUEUES])(struct local_link *) = {put_send, put_rma_request,
								      put_read_data};
	uint64_t start = link->out.at;
	unsigned empty = 0;
	while (empty < SEND_QUEUES && link->out.at - start < link->out.capacity) {
		unsigned index = link->next_queue;
		if (list_empty(queues[index]))
			empty++;
		else if (put[index](link))
			empty = 0;
		else
			break;
		link->next_queue = (index + 1) % SEND_QUEUES;
	}
	return link->out.at != start;
}

static void after_post(struct local_link *link, size_t tx_bytes, bool rings_doorbell)
{
	struct rail *rail = link->link.rail;
	rail->tx_bytes += tx_bytes;
	rail->posts++;
	rail->doorbells += rings_doorbell;
	if (rings_doorbell)
		wake_peer(link, WAKE_ON_ENTRY);
	local_link_wake(link);
	link->busy_at = local_rail_of(rail)->loop->now;
}

/* Returns how many bytes of the frame have fitted in the ring. */
static size_t put_frame(struct local_link *link, const uint8_t *from, size_t len)
{
	size_t copied = 0;
	while (copied < len) {
		struct entry_head head = plan_entry(link, ENTRY_FRAME, len - copied);
		if (!head.kind)
			break;
		put_entry(link, head, from + copied);
		copied += head.len;
	}
	return copied;
}

FAST_PATH int local_send(struct link *base, struct post *post, const void *from, size_t len)
{
	struct local_link *link = local_link_of(base);
	if (link->state != LOCAL_UP)
		return -ECONNRESET;
	size_t copied = list_empty(&link->sends) ? put_frame(link, from, len) : 0;
	after_post(link, len, true);
	if (copied == len)
		return LINK_SENT;
	post->link = base;
	*state_of(post) = (struct local_post){.from = from, .len = len, .copied = copied};
	list_append(&link->sends, &state_of(post)->node);
	link->may_progress = true;
	return 0;
}

int local_post_rma(struct link *base, struct rma_request *request, bool more)
{
	struct local_link *link = local_link_of(base);
	if (link->state != LOCAL_UP)
		return -ECONNRESET;
	bool is_first = list_empty(&link->rma_requests) && list_empty(&link->sends);
	request->post.link = base;
	*state_of(&request->post) = (struct local_post){0};
	list_append(&link->rma_requests, &state_of(&request->post)->node);
	if (is_first)
		put_rma_request(link);
	link->may_progress |= !list_empty(&link->rma_requests);
	after_post(link, request->is_write ? request->len : 0, !more);
	return 0;
}

/* A write completes when the peer has consumed it, because its data is then in the target. */
static bool complete_posts(struct local_link *link)
{
	bool completed = false;
	while (link->state == LOCAL_UP && !list_empty(&link->in_ring) &&
	       state_of(first_post(&link->in_ring))->done_at <= link->out.consumed) {
		struct post *post = first_post(&link->in_ring);
		list_remove(&state_of(post)->node);
		post->done(post, 0);
		completed = true;
	}
	return completed;
}

/* Returns whether anything waits for the peer to consume entries. */
static bool has_pending_output(const struct local_link *link)
{
	return !list_empty(&link->sends) || !list_empty(&link->rma_requests) ||
	       !list_empty(&link->peer_reads) || !list_empty(&link->in_ring);
}

static bool poll_output(struct local_link *link)
{
	refresh_consumed(link);
	bool filled = link->state == LOCAL_UP && fill_ring(link);
	if (filled)
		wake_peer(link, WAKE_ON_ENTRY);
	link->may_progress = filled;
	return complete_posts(link) || filled;
}

/* ---- Receiving ---- */

static int handle_write(struct local_link *link, struct entry_head head, const uint8_t *data)
{
	uint8_t *to = resolve(rail_of(link), ring_field(&link->in, ENTRY_KEY_AT), MR_REMOTE_WRITE,
			      ring_field(&link->in, ENTRY_ADDRESS_AT), head.len);
	if (!to)
		return -EPROTO;
	memcpy(to, data, head.len);
	return 0;
}

/* Queues the read instead of answering it here. Otherwise two sides that read from each other
 * could deadlock, each waiting for space in a ring that the other has stopped consuming. */
static int handle_read(struct local_link *link)
{
	if (link->peer_read_count == LOCAL_MAX_READS)
		return -EPROTO;
	struct peer_read *read = table_add(&rail_of(link)->peer_reads);
	if (!read)
		return -ENOMEM;
	read->key = ring_field(&link->in, ENTRY_KEY_AT);
	read->address = ring_field(&link->in, ENTRY_ADDRESS_AT);
	read->left = ring_field(&link->in, ENTRY_READ_LEN_AT);
	list_append(&link->peer_reads, &read->node);
	link->peer_read_count++;
	link->may_progress = true;
	return 0;
}

static int handle_read_data(struct local_link *link, struct entry_head head, const uint8_t *data)
{
	if (list_empty(&link->reading))
		return -EPROTO;
	struct rma_request *request = first_request(&link->reading);
	struct local_post *state = state_of(&request->post);
	if (head.len > request->len - state->copied)
		return -EPROTO;
	if (!*request->is_abandoned)
		memcpy((uint8_t *)request->local + state->copied, data, head.len);
	state->copied += head.len;
	if (state->copied == request->len) {
		list_remove(&state->node);
		request->post.done(&request->post, 0);
	}
	return 0;
}

static int handle_entry(struct local_link *link, struct entry_head head)
{
	if (!ring_entry_is_valid(&link->in, head))
		return -EPROTO;
	const uint8_t *data = ring_address(&link->in, link->in.at) + entry_data_at(head.kind);
	__builtin_prefetch(ring_address(&link->in, link->in.at + entry_size(head.kind, head.len)));
	switch (head.kind) {
	case ENTRY_FRAME: /* copied before it is parsed: the peer can change its ring at any time */
		return link_deliver(&link->link, data, head.len, head.is_last) ? 0 : -EPROTO;
	case ENTRY_WRITE:
		return handle_write(link, head, data);
	case ENTRY_READ:
		return handle_read(link);
	default:
		return handle_read_data(link, head, data);
	}
}

static void publish_consumed(struct local_link *link)
{
	link->in.consumed = link->in.at;
	atomic_store_explicit(&link->out.memory->consumed, link->in.consumed, memory_order_release);
	wake_peer(link, WAKE_ON_CONSUMED);
}

static bool has_input(const struct local_link *link)
{
	return ring_peek(&link->in).kind != ENTRY_NONE;
}

/* Stops after one frame, so that its answers are sent before the next frame is read and both sides
 * work in parallel. The end of a write is always published, since it completes the peer's post. */
FAST_PATH static void poll_input(struct local_link *link)
{
	struct ring *ring = &link->in;
	uint64_t end = ring->at + RING_CAPACITY, last_write_end = 0;
	struct entry_head head;
	while (link->state == LOCAL_UP && ring->at < end && (head = ring_peek(ring)).kind) {
		int rc = handle_entry(link, head);
		if (rc < 0) {
			local_link_fail(link, rc);
			return;
		}
		ring->at += entry_size(head.kind, head.len);
		if (head.kind == ENTRY_WRITE && head.is_last)
			last_write_end = ring->at;
		if (ring->at - ring->consumed >= ring->capacity / UPDATES_PER_RING)
			publish_consumed(link);
		if (head.kind == ENTRY_FRAME && head.is_last)
			break;
	}
	if (last_write_end > ring->consumed)
		publish_consumed(link);
}

/* ---- Polling and sleeping ---- */

static bool output_can_progress(const struct local_link *link)
{
	return has_pending_output(link) &&
	       (link->may_progress || consumed_by_peer(link) != link->out.consumed);
}

bool local_link_try_sleep(struct local_link *link)
{
	if (link->state != LOCAL_UP || link->link.has_ended)
		return false;
	uint64_t reasons = WAKE_ON_ENTRY | (has_pending_output(link) ? WAKE_ON_CONSUMED : 0);
	link->sleep_count += SLEEP_COUNT_ONE;
	atomic_store_explicit(&link->out.memory->sleep_state, link->sleep_count | reasons,
			      memory_order_relaxed);
	full_fence();
	list_remove(&link->node);
	if (!has_input(link) && !output_can_progress(link))
		return true;
	local_link_wake(link);
	return false;
}

bool local_link_poll(struct local_link *link, const struct loop *loop)
{
	bool worked = has_input(link);
	if (worked)
		poll_input(link);
	if (has_pending_output(link) && link->state == LOCAL_UP)
		worked |= poll_output(link);
	if (worked)
		link->busy_at = loop->now;
	else if (link->link.has_ended)
		local_link_fail(link, -ECONNRESET);
	else if (loop->now - link->busy_at >
		 max_u64(MIN_IDLE_POLL_TIME, loop->settings.spin_us * MICROSECOND))
		local_link_try_sleep(link);
	return worked;
}
