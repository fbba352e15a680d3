/* Connectionless links: numbered conversations on a rail's one endpoint.
 *
 * No call takes a post back from that. So a link that closes waits for the NIC to end its moves,
 * and is kept, out of its owner's sight, for as long as the provider has any of its packets. */
#include <rdma/fi_errno.h>
#include <string.h>

#include "rail/fabric/addresses.h"
#include "rail/fabric/endpoint.h"
#include "rail/fabric/links.h"
#include "rail/fabric/packets.h"
#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/log.h"
#include "wire/datagram.h"

struct datagram_request {
	struct fabric_request request;
	struct rail_name name;
	uint64_t remote_id;
};

static int open_rail(struct fabric *fabric)
{
	int rc = fi_av_open(fabric->domain, &(struct fi_av_attr){0}, &fabric->av, NULL);
	if (rc == 0)
		return 0;
	fabric->av = NULL;
	return fabric_fail(rc, "open an address vector");
}

static void free_link(struct fabric_link *link)
{
	address_release(fabric_of(link->link.rail), link);
	list_remove(&link->ending);
	heap_free(link);
}

static void close_rail(struct fabric *fabric)
{
	endpoint_close(fabric);
	list_each (node, &fabric->released)
		free_link(container_of(node, struct fabric_link, ending));
	addresses_destroy(fabric);
	CLOSE_IF_OPEN(fabric->av);
}

static int make_link(struct fabric_link *link, struct conn_request *request)
{
	(void)request;
	struct fabric *fabric = fabric_of(link->link.rail);
	if (!fabric->ep)
		return fail(-ENETDOWN, "rail %u has been shut, since its NIC kept a post",
			    fabric->rail.index);
	/* Random, since anyone can send to the endpoint, and a restarted peer has its old name. */
	uint64_t id;
	entropy_take(&fabric->loop->entropy, &id, sizeof id);
	ranges_add(&fabric->links, &link->id, id, id);
	link->listed = true;
	link->ep = fabric->ep;
	link->queue = &fabric->queue;
	return 0;
}

static int send_datagram(struct fabric_link *link, struct datagram *datagram)
{
	struct packet *packet = packet_new(fabric_of(link->link.rail));
	if (!packet)
		return -ENOMEM;
	datagram->from = link->id.first;
	packet->len = datagram_encode(packet->bytes, datagram);
	packet_send(link, packet);
	return 0;
}

static int start(struct fabric_link *link, const struct rail_name *to, const uint8_t *token,
		 size_t len)
{
	struct fabric *fabric = fabric_of(link->link.rail);
	struct datagram datagram = {.type = DATAGRAM_ACCEPT, .data = token, .len = len};
	if (link->request) {
		const struct datagram_request *asked =
			container_of(link->request, struct datagram_request, request.request);
		datagram.to = link->remote_id = asked->remote_id;
		to = &asked->name;
		tcp_guard_reset_lowat_soon(&fabric->tcp_guard);
	} else {
		datagram.type = DATAGRAM_REQUEST;
		datagram.name = fabric->rail.name.bytes;
		datagram.name_len = fabric->rail.name.len;
	}
	int rc = address_hold(fabric, link, to);
	return rc < 0 ? rc : send_datagram(link, &datagram);
}

/* Nothing else tells the other end that this one has broken, if its owner has no link left to say
 * so on. A reset has come from there. */
static void unlist(struct fabric *fabric, struct fabric_link *link)
{
	ranges_remove(&fabric->links, &link->id);
	link->listed = false;
	if (link->failure && link->failure != -ECONNRESET && link->remote_id && fabric->ep)
		send_datagram(link,
			      &(struct datagram){.type = DATAGRAM_EMPTY, .to = link->remote_id});
}

/* Far longer than a NIC takes to give a post up, since the rail does not come back. A stall of this
 * process counts for little, as the completions may only be waiting to be read. */
static bool rma_has_timed_out(const struct fabric *fabric, struct fabric_link *link)
{
	uint64_t now = fabric->loop->now,
		 timeout = fabric->loop->settings.peer_timeout_ms * MILLISECOND;
	link->waited += min_u64(now - link->looked_at, SECOND);
	link->looked_at = now;
	return link->waited > max_u64(6 * timeout, 20 * SECOND);
}

static void shut_rail(struct fabric *fabric)
{
	endpoint_close(fabric);
	fabric->rail.is_disabled = true;
	loop_unwatch(fabric->loop, &fabric->cq_watch);
	while (fabric->links.root) {
		struct fabric_link *link = container_of(fabric->links.root, struct fabric_link, id);
		unlist(fabric, link);
		link_break(link, -ENETDOWN);
	}
}

static bool shut(struct fabric_link *link)
{
	struct fabric *fabric = fabric_of(link->link.rail);
	if (link->listed)
		unlist(fabric, link);
	if (!list_empty(&link->backlog) && fabric->loop->now < link->linger_until)
		return false;
	if (link->rma_posts == 0 || !fabric->ep)
		return true;
	/* The runtime's close waits for no peer. Every other link is closing too. */
	if (fabric->loop->closing && fabric->loop->now >= link->linger_until) {
		shut_rail(fabric);
		return true;
	}
	if (rma_has_timed_out(fabric, link)) {
		log_line(&fabric->loop->settings, LOG_WARN,
			 "shutting rail %u: its NIC keeps a post", fabric->rail.index);
		shut_rail(fabric);
		return true;
	}
	/* Its last run was cut short, and would never end. */
	if (fabric->queue.needs_doorbell && list_empty(&link->backlog))
		send_datagram(link, &(struct datagram){.type = DATAGRAM_EMPTY});
	return false;
}

static void release(struct fabric_link *link)
{
	if (link->sends == 0)
		free_link(link);
	else
		list_move(&fabric_of(link->link.rail)->released, &link->ending);
}

/* A frame has no use for the sender's number, so that field tells how much is still to come. */
static size_t wrap(struct fabric_link *link, struct packet *packet, const void *rest, size_t len)
{
	size_t part = min_u64(len, fabric_of(link->link.rail)->packets.size - DATAGRAM_PREFIX_SIZE);
	struct datagram datagram = {.type = DATAGRAM_FRAME,
				    .number = link->numbered++,
				    .to = link->remote_id,
				    .from = len - part,
				    .data = rest,
				    .len = part};
	packet->len = datagram_encode(packet->bytes, &datagram);
	return part;
}

/* A refusal goes unsaid: it would cost an address and a connection for any stranger. */
static void handle_request(struct fabric *fabric, const struct datagram *datagram)
{
	struct datagram_request asked = {
		.request.request = {&fabric->rail, datagram->data, datagram->len},
		.name.len = datagram->name_len,
		.remote_id = datagram->from,
	};
	memcpy(asked.name.bytes, datagram->name, datagram->name_len);
	if (fabric_check_name(fabric, &asked.name) < 0)
		return;
	fabric->rail.events->requested(fabric->rail.owner, &asked.request.request);
	struct fabric_link *link = asked.request.accepted;
	if (link)
		link->link.events->up(link->link.owner, NULL, 0);
}

static void handle_frame(struct fabric *fabric, struct fabric_link *link,
			 const struct datagram *datagram)
{
	uint64_t period = fabric->loop->settings.peer_timeout_ms * MILLISECOND / 8;
	if (!gaps_count(&link->gaps, datagram->number, fabric->loop->now, period))
		link_break(link, -EIO);
	packets_deliver(link, datagram->data, datagram->len, datagram->from == 0);
}

static void unwrap(struct fabric *fabric, struct fabric_link *link, const uint8_t *bytes,
		   size_t len)
{
	struct datagram datagram;
	if (!datagram_decode(bytes, len, &datagram))
		return;
	if (datagram.type == DATAGRAM_REQUEST) {
		handle_request(fabric, &datagram);
		return;
	}
	struct range *found = ranges_find(&fabric->links, datagram.to, datagram.to);
	link = found ? container_of(found, struct fabric_link, id) : NULL;
	if (!link || link->state != LINK_OPEN)
		return;
	if (datagram.type == DATAGRAM_FRAME) {
		handle_frame(fabric, link, &datagram);
	} else if (datagram.type == DATAGRAM_EMPTY) {
		link_break(link, -ECONNRESET);
	} else if (datagram.type == DATAGRAM_ACCEPT && !link->remote_id && datagram.from) {
		link->remote_id = datagram.from;
		tcp_guard_reset_lowat_soon(
			&fabric->tcp_guard); /* the other side may have made the connection */
		link->link.events->up(link->link.owner, datagram.data, datagram.len);
	}
}

const struct endpoint_ops connectionless_ops = {
	.open = open_rail,
	.close = close_rail,
	.listen = endpoint_open,
	.poll = endpoint_poll,
	.arm = endpoint_arm,
	.make_link = make_link,
	.start = start,
	.shut = shut,
	.release = release,
	.wrap = wrap,
	.unwrap = unwrap,
};
