#include "rail/fabric/packets.h"

#include <sys/mman.h>

#include "rail/fabric/memory.h"
#include "runtime/backoff.h"
#include "runtime/error.h"
#include "runtime/heap.h"

/* No event says when a provider will take a post again, and on rxm each attempt may try to
 * connect. So retries back off. */
#define MIN_RETRY_DELAY (10 * MICROSECOND)
#define MAX_RETRY_DELAY (5 * MILLISECOND)

enum {
	PACKETS_PER_SLAB = 32,
	ASSURED_SENDS = 32,   /* that a link may have, however full the queues are */
	ASSURED_RECEIVES = 2, /* that a link has, however scarce packets are */
	KEPT_FOR_SENDS = 8,
	ALIGNMENT = 64,
};

/* A slab's buffers have their own pages, since a NIC's driver hides each registered page from a
 * forked child. */
struct slab {
	struct list node;
	uint8_t *bytes;
	size_t size, pinned;
	struct registration registration;
	struct packet packets[PACKETS_PER_SLAB];
};

/* The memlock limit is the process's, so these count for all of its runtimes. Packets that links
 * could do without may take a quarter of it. The rest is left to further peers and to regions. */
static atomic_size_t pinned_bytes, pin_limit;

void packets_init(struct fabric *fabric)
{
	pin_limit = memory_pin_limit();
	list_init(&fabric->packets.slabs);
	list_init(&fabric->packets.free);
	list_init(&fabric->packets.unposted);
	list_init(&fabric->packets.backlogged);
}

static void free_slab(struct slab *slab)
{
	pinned_bytes -= slab->pinned;
	registration_close(&slab->registration);
	if (slab->bytes != MAP_FAILED)
		munmap(slab->bytes, slab->size);
	heap_free(slab);
}

void packets_destroy(struct fabric *fabric)
{
	struct list *node;
	while ((node = list_pop(&fabric->packets.slabs)))
		free_slab(container_of(node, struct slab, node));
	packets_init(fabric);
}

static int map_slab(struct fabric *fabric, struct slab *slab)
{
	slab->bytes =
		mmap(NULL, slab->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (slab->bytes == MAP_FAILED)
		return fail(-ENOMEM, "no memory for packets");
	if (!fabric->caps.pins && !(fabric->info->domain_attr->mr_mode & FI_MR_LOCAL))
		return 0;
	return registration_open(fabric, slab->bytes, slab->size, FI_SEND | FI_RECV,
				 &slab->registration);
}

static size_t stride_of(const struct fabric *fabric)
{
	return (fabric->packets.size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* A limit that the packets alone have exceeded does not apply to this provider. */
static bool is_within_share(const struct fabric *fabric, size_t more_slabs)
{
	return !fabric->caps.pins || pinned_bytes > pin_limit ||
	       pinned_bytes + more_slabs * PACKETS_PER_SLAB * stride_of(fabric) <= pin_limit / 4;
}

static int add_slab(struct fabric *fabric)
{
	size_t stride = stride_of(fabric);
	struct slab *slab = heap_alloc_zeroed(sizeof *slab);
	if (!slab)
		return fail(-ENOMEM, "no memory for packets");
	slab->size = stride * PACKETS_PER_SLAB;
	int rc = map_slab(fabric, slab);
	if (rc < 0) {
		free_slab(slab);
		return rc;
	}
	slab->pinned = fabric->caps.pins ? slab->size : 0;
	pinned_bytes += slab->pinned;
	list_append(&fabric->packets.slabs, &slab->node);
	for (size_t i = 0; i < PACKETS_PER_SLAB; i++) {
		struct packet *packet = &slab->packets[i];
		packet->bytes = slab->bytes + i * stride;
		packet->descriptor = slab->registration.descriptor;
		list_append(&fabric->packets.free, &packet->node);
	}
	return 0;
}

/* Takes the most recently freed packet, which is still in the CPU's cache. */
struct packet *packet_new(struct fabric *fabric)
{
	if (list_empty(&fabric->packets.free) && add_slab(fabric) < 0)
		return NULL;
	struct packet *packet = list_last(&fabric->packets.free, struct packet, node);
	list_remove(&packet->node);
	return packet;
}

/* Whether there are more packets than the few that are kept for links with no send in flight. */
static bool exceeds_reserve(const struct fabric *fabric)
{
	size_t count = 0;
	list_each (node, &fabric->packets.free)
		if (++count > KEPT_FOR_SENDS)
			return true;
	return false;
}

static bool has_unreserved_packet(struct fabric *fabric)
{
	return exceeds_reserve(fabric) || (is_within_share(fabric, 1) && add_slab(fabric) == 0);
}

/* A send soon frees its packet, but a receive keeps it. */
bool packets_have_spare(struct fabric *fabric)
{
	return is_within_share(fabric, 0) && has_unreserved_packet(fabric);
}

static void free_packet(struct fabric *fabric, struct packet *packet)
{
	list_move(&fabric->packets.free, &packet->node);
}

/* ---- Sending ---- */

void packet_sent(struct fabric *fabric, struct packet *packet)
{
	fabric_link_of(packet->post.link)->sends--;
	free_packet(fabric, packet);
}

void packets_drop_backlog(struct fabric_link *link)
{
	list_each (node, &link->backlog)
		packet_sent(fabric_of(link->link.rail), container_of(node, struct packet, node));
	list_remove(&link->backlogged);
}

static void schedule_retry(struct fabric *fabric, struct fabric_link *link)
{
	link->retry_at = clock_now(); /* the first retry is in the next turn */
	if (link->refusals > 0)
		link->retry_at += backoff(MIN_RETRY_DELAY, MAX_RETRY_DELAY, link->refusals - 1);
	link->refusals++;
	if (!list_linked(&link->backlogged))
		list_append(&fabric->packets.backlogged, &link->backlogged);
}

static void send_backlog(struct fabric *fabric, struct fabric_link *link)
{
	list_each (node, &link->backlog) {
		struct packet *packet = container_of(node, struct packet, node);
		int rc = post_send(link, &packet->post, (struct iovec){packet->bytes, packet->len},
				   packet->descriptor);
		if (rc == -EAGAIN) {
			schedule_retry(fabric, link);
			return;
		}
		if (rc < 0) {
			fabric_link_break(link, rc);
			break;
		}
		link->refusals = 0;
		list_move(&link->packets, node);
	}
	packets_drop_backlog(link);
}

void packet_send(struct fabric_link *link, struct packet *packet)
{
	packet->post.role = ROLE_PACKET_OUT;
	packet->post.link = &link->link;
	link->sends++;
	list_append(&link->backlog, &packet->node);
	if (!list_linked(&link->backlogged))
		send_backlog(fabric_of(link->link.rail), link);
}

/* A send to a stopped peer may never complete. So links get further sends only while half of what
 * they share is free: the transmit queue of a shared endpoint, or else the completion queue. A link
 * leaves a quarter of its own transmit queue to RMA. */
static bool may_send(const struct fabric *fabric, const struct fabric_link *link)
{
	size_t posts = link->queue->posts, size = fabric->info->tx_attr->size;
	if (link->sends < ASSURED_SENDS)
		return true;
	if (!list_empty(&link->backlog))
		return false;
	if (fabric->provider->connectionless)
		return posts < size / 2;
	return posts < size - size / 4 && fabric->cq_reserved < fabric->cq_size / 2;
}

int packets_send_frame(struct link *link, struct post *post, const void *from, size_t len)
{
	(void)post;
	struct fabric *fabric = fabric_of(link->rail);
	struct fabric_link *own = fabric_link_of(link);
	if (own->failure || !may_send(fabric, own))
		return -EAGAIN;
	/* Without memory for more packets, a link waits for its earlier sends to free theirs. */
	if (own->sends > 0 && !has_unreserved_packet(fabric))
		return -EAGAIN;
	for (size_t done = 0; done < len;) {
		struct packet *packet = packet_new(fabric);
		if (!packet) /* at the memlock limit, the sends of other links will free some */
			return fabric->caps.pins && done == 0 ? -EAGAIN : -ENOMEM;
		done += fabric->endpoint_ops->fill_packet(own, packet, (const uint8_t *)from + done,
							  len - done);
		packet_send(own, packet);
	}
	return LINK_SENT;
}

/* ---- Receiving ---- */

static int post_packet(struct fabric *fabric, struct packet *packet)
{
	struct fabric_link *link = packet->post.link ? fabric_link_of(packet->post.link) : NULL;
	struct iovec to = {packet->bytes, fabric->packets.size};
	return post_receive(link ? link->ep : fabric->shared_ep, &packet->post, to,
			    packet->descriptor);
}

/* A link's own receive queue is never full, so a refusal there means that the link has ended. */
static void repost(struct fabric *fabric, struct packet *packet)
{
	int rc = post_packet(fabric, packet);
	if (packet->post.link && rc < 0)
		fabric_link_break(fabric_link_of(packet->post.link),
				  rc == -EAGAIN ? -ECONNRESET : rc);
	else if (rc < 0)
		list_append(&fabric->packets.unposted, &packet->node);
}

int packets_post_receives(struct fabric *fabric, struct fabric_link *link, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (link && link->receives >= ASSURED_RECEIVES && !packets_have_spare(fabric))
			break;
		/* A new link must not take the last packets, with which the others send. */
		bool has_packet = !link || exceeds_reserve(fabric) || add_slab(fabric) == 0;
		struct packet *packet = has_packet ? packet_new(fabric) : NULL;
		if (!packet)
			return -ENOMEM;
		packet->post.role = ROLE_PACKET_IN;
		packet->post.link = link ? &link->link : NULL;
		int rc = post_packet(fabric, packet);
		if (rc < 0) {
			free_packet(fabric, packet);
			return fabric_fail(rc, "post a receive");
		}
		fabric->cq_reserved++;
		if (link) {
			list_append(&link->packets, &packet->node);
			link->receives++;
		}
	}
	return 0;
}

NOINLINE void packet_received(struct fabric *fabric, struct packet *packet, size_t len, bool failed)
{
	struct fabric_link *link = packet->post.link ? fabric_link_of(packet->post.link) : NULL;
	if (!failed)
		fabric->endpoint_ops->handle_packet(fabric, link, packet->bytes, len);
	if (link && link->receives > link->wanted_receives) {
		link->receives--;
		fabric->cq_reserved--;
		free_packet(fabric, packet);
	} else if (link ? link->ep && !failed : fabric->shared_ep != NULL) {
		repost(fabric, packet);
	}
}

void packets_deliver(struct fabric_link *link, const uint8_t *part, size_t len, bool is_last)
{
	if (link->state == LINK_OPEN && !link_deliver(&link->link, part, len, is_last))
		fabric_link_break(link, -EMSGSIZE);
}

/* ---- Retrying and reclaiming ---- */

NOINLINE void packets_retry(struct fabric *fabric)
{
	list_each (node, &fabric->packets.unposted)
		if (fabric->shared_ep &&
		    post_packet(fabric, container_of(node, struct packet, node)) == 0)
			list_remove(node);
	list_each (node, &fabric->packets.backlogged) {
		struct fabric_link *link = container_of(node, struct fabric_link, backlogged);
		if (link->retry_at <= fabric->loop->now)
			send_backlog(fabric, link);
	}
}

uint64_t packets_retry_at(const struct fabric *fabric)
{
	uint64_t at = NEVER;
	list_each (node, &fabric->packets.backlogged)
		at = min_u64(at, container_of(node, struct fabric_link, backlogged)->retry_at);
	return at;
}

void packets_reclaim(struct fabric_link *link)
{
	list_each (node, &link->packets)
		free_packet(fabric_of(link->link.rail), container_of(node, struct packet, node));
	link->sends = 0;
}
