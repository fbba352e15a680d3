#include "rail/fabric/posts.h"

#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include "rail/fabric/links.h"
#include "rail/fabric/memory.h"

/* An inject has no completion, so only the sends between them show that the link still drains. */
enum {
	MAX_INJECTED = 256
};

/* How many more posts both queues take. A NIC need not refuse one too many: it may drop the lot. */
static size_t room_for_posts(const struct fabric_link *link)
{
	const struct fabric *fabric = fabric_of(link->link.rail);
	return min_u64(link->queue->size - link->queue->posts,
		       fabric->cq_size - fabric->cq_claimed);
}

static void count_traffic(struct rail *rail, size_t tx_bytes, bool rang)
{
	rail->tx_bytes += tx_bytes;
	rail->posts++;
	rail->doorbells += rang;
}

static int count_post(struct fabric_link *link, ssize_t rc, size_t tx_bytes, bool more)
{
	link->queue->last_post_failed = rc < 0;
	if (rc < 0)
		return fabric_status(rc);
	link->queue->needs_doorbell = more;
	link->queue->posts++;
	fabric_of(link->link.rail)->cq_claimed++;
	count_traffic(link->link.rail, tx_bytes, !more);
	return 0;
}

void post_returned(struct fabric *fabric, struct fabric_link *link, const struct post *post)
{
	link->queue->posts--;
	fabric->cq_claimed--;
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

static ssize_t call_provider(struct fabric_link *link, struct rma_request *request, bool more)
{
	const struct fabric *fabric = fabric_of(link->link.rail);
	const struct registration *pin = request->mr ? request->mr->registration : NULL;
	void *descriptor = pin ? pin->descriptor : NULL;
	struct iovec local = {address_plus(request->local, pin ? pin->bias : 0), request->len};
	struct fi_rma_iov remote = {request->address, request->len, request->key};
	struct fi_msg_rma message = {.msg_iov = &local,
				     .desc = &descriptor,
				     .iov_count = 1,
				     .addr = link->to,
				     .rma_iov = &remote,
				     .rma_iov_count = 1,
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
	/* efa queues a first move until it has met the peer, and would replay a run without its
	 * end. */
	if (own->failure || room == 0 || (!own->may_batch && own->rma_posts > 0))
		return -EAGAIN;
	/* The next must find room; and on a shared endpoint, a refusal may have cut another's run.
	 */
	more = more && request->is_write && own->may_batch && room > 1 &&
	       !own->queue->last_post_failed;
	request->post.link = link;
	request->post.role = ROLE_RMA;
	int rc = count_post(own, call_provider(own, request, more),
			    request->is_write ? request->len : 0, more);
	if (rc == 0) {
		own->rma_posts++;
		own->reads += !request->is_write;
	} else if (rc != -EAGAIN && !fabric->provider->sends_in_place) {
		link_break(own, rc); /* nothing else would */
	}
	return rc;
}
