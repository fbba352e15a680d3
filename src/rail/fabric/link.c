/* Every post passes its own flags. The flags of the fi_*msg calls replace the endpoint's defaults,
 * and providers disagree about which defaults remain. */
#include "rail/fabric/link.h"

#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include "rail/fabric/memory.h"

_Static_assert(sizeof(((struct post *)0)->context) >= sizeof(struct fi_context2),
	       "a post must begin with room for the provider");

/* fi_inject has no completion. After this many injects, use a normal send, whose completion shows
 * that the link still drains. */
enum {
	MAX_INJECTED = 256
};

void fabric_link_init(struct fabric_link *link, struct rail *rail, struct tx_queue *queue)
{
	link->link.rail = rail;
	link->queue = queue;
	list_init(&link->node);
	list_init(&link->packets);
	list_init(&link->backlog);
	list_init(&link->backlogged);
}

void fabric_link_break(struct fabric_link *link, int status)
{
	if (link->failure)
		return;
	/* A provider cancels posts when their connection has ended. */
	link->failure = status == -ECANCELED || status >= 0 ? -ECONNRESET : status;
	if (link->state == LINK_OPEN)
		list_append(&fabric_of(link->link.rail)->broken, &link->node);
}

/* How many more posts fit in both the transmit queue and the completion queue. A NIC may not
 * refuse a post that does not fit, and may lose all outstanding posts instead. */
static size_t room_for_posts(const struct fabric_link *link)
{
	const struct fabric *fabric = fabric_of(link->link.rail);
	return min_u64(link->queue->size - link->queue->posts,
		       fabric->cq_size - fabric->cq_reserved);
}

/* FI_MORE promises another post, which the provider must not refuse. On efa, an unfinished batch
 * holds a spin lock that the next read of the completion queue would wait for. So a batch leaves a
 * quarter of the queue to the provider's own packets. */
static bool has_room_for_more(const struct fabric_link *link, size_t room)
{
	bool reserves = fabric_of(link->link.rail)->provider->sends_own_packets;
	return room > 1 + (reserves ? link->queue->size / 4 : 0);
}

static void count_traffic(struct rail *rail, size_t tx_bytes, bool rang_doorbell)
{
	rail->tx_bytes += tx_bytes;
	rail->posts++;
	rail->doorbells += rang_doorbell;
}

static int count_post(struct fabric_link *link, ssize_t rc, size_t tx_bytes, bool more)
{
	struct fabric *fabric = fabric_of(link->link.rail);
	link->queue->last_post_failed = rc < 0;
	if (rc < 0)
		return fabric_status(rc);
	link->queue->needs_doorbell = more;
	link->queue->posts++;
	fabric->cq_reserved++;
	count_traffic(link->link.rail, tx_bytes, !more || fabric->provider->ignores_more);
	return 0;
}

void post_completed(struct fabric *fabric, struct fabric_link *link, const struct post *post)
{
	link->queue->posts--;
	fabric->cq_reserved--;
	if (post->role != ROLE_RMA) {
		link->injected = 0;
		return;
	}
	link->rma_posts--;
	link->reads -= !container_of(post, const struct rma_request, post)->is_write;
}

int post_receive(struct fid_ep *ep, struct post *post, struct iovec to, void *descriptor)
{
	struct fi_msg message = {.msg_iov = &to,
				 .desc = &descriptor,
				 .iov_count = 1,
				 .addr = FI_ADDR_UNSPEC,
				 .context = post};
	return fabric_status(fi_recvmsg(ep, &message, FI_COMPLETION));
}

int post_send(struct fabric_link *link, struct post *post, struct iovec from, void *descriptor)
{
	if (room_for_posts(link) == 0)
		return -EAGAIN;
	struct fi_msg message = {.msg_iov = &from,
				 .desc = &descriptor,
				 .iov_count = 1,
				 .addr = link->to,
				 .context = post};
	post->link = &link->link;
	return count_post(link, fi_sendmsg(link->ep, &message, FI_COMPLETION), from.iov_len, false);
}

int post_receive_in_place(struct link *link, struct post *post, void *to, size_t size)
{
	post->link = link;
	post->role = ROLE_RECEIVE;
	return post_receive(fabric_link_of(link)->ep, post, (struct iovec){to, size}, NULL);
}

int post_send_in_place(struct link *link, struct post *post, const void *from, size_t len)
{
	struct fabric_link *own = fabric_link_of(link);
	size_t inject_size = fabric_of(link->rail)->info->tx_attr->inject_size;
	if (len > inject_size || own->injected >= MAX_INJECTED) {
		post->role = ROLE_SEND;
		return post_send(own, post, (struct iovec){(void *)from, len}, NULL);
	}
	ssize_t rc = fi_inject(own->ep, from, len, 0);
	if (rc < 0)
		return fabric_status(rc);
	own->injected++;
	count_traffic(link->rail, len, true);
	return LINK_SENT;
}

static ssize_t write_or_read(struct fabric_link *link, struct rma_request *request, bool more)
{
	const struct fabric *fabric = fabric_of(link->link.rail);
	const struct registration *mr = request->mr ? request->mr->registration : NULL;
	void *descriptors[2] = {mr ? mr->descriptor : NULL};
	struct iovec local[2] = {{address_plus(request->local, mr ? mr->bias : 0), request->len},
				 {request->trailer.bytes, TRAILER_SIZE}};
	struct fi_rma_iov remote[2] = {{request->address, request->len, request->key},
				       {request->trailer.offset, TRAILER_SIZE, TRAILER_RKEY}};
	size_t first = request->trailer.is_read && request->len == 0;
	size_t count = 1 + request->trailer.is_read - first;
	struct fi_msg_rma message = {.msg_iov = local + first,
				     .desc = descriptors,
				     .iov_count = count,
				     .addr = link->to,
				     .rma_iov = remote + first,
				     .rma_iov_count = count,
				     .context = &request->post};
	if (!request->is_write)
		return fi_readmsg(link->ep, &message, FI_COMPLETION);
	return fi_writemsg(link->ep, &message,
			   fabric->write_flags | (more ? FI_MORE : 0) |
				   (request->high_pps ? fabric->high_pps_flag : 0));
}

int post_rma(struct link *link, struct rma_request *request, bool more)
{
	struct fabric_link *own = fabric_link_of(link);
	struct fabric *fabric = fabric_of(link->rail);
	size_t room = room_for_posts(own);
	/* On a shared endpoint, the first RMA post goes alone. efa queues posts until its handshake
	 * with the peer is done, and would replay a post batch without the post that ends it. */
	if (own->failure || room == 0 || (!own->may_batch && own->rma_posts > 0))
		return -EAGAIN;
	/* Avoid FI_MORE after a refused post, which on a shared endpoint may have left another
	 * link's batch unfinished. */
	more = more && request->is_write && own->may_batch && has_room_for_more(own, room) &&
	       !own->queue->last_post_failed;
	request->post.link = link;
	request->post.role = ROLE_RMA;
	int rc = count_post(own, write_or_read(own, request, more),
			    request->is_write ? request->len : 0, more);
	if (rc == 0) {
		own->rma_posts++;
		own->reads += !request->is_write;
	} else if (rc != -EAGAIN && !fabric->provider->sends_in_place) {
		fabric_link_break(own, rc); /* no completion or event would report the failure */
	}
	return rc;
}
