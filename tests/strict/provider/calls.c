/* The calls that post: their checks, the posts that they refuse, and the doorbell. */
#include "av.h"
#include "connection.h"
#include "cq.h"
#include "memory.h"

#define BIT_60 (UINT64_C(1) << 60)
#define KNOWN_FLAGS                                                                                \
	(FI_COMPLETION | FI_MORE | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE |                     \
	 FI_DELIVERY_COMPLETE | BIT_60)

static struct post draft_of(struct fid_ep *fid, enum kind kind, const struct fi_msg *message,
			    uint64_t flags)
{
	struct endpoint *endpoint = endpoint_of(&fid->fid);
	struct post draft = {
		.endpoint = endpoint,
		.kind = kind,
		.flags = flags,
		.context = message->context,
		.peer = message->addr,
	};
	if (!endpoint->enabled)
		violation("a post on an endpoint that is not enabled");
	if (message->iov_count > 1)
		violation("a post has %zu iovs, and the limit is 1", message->iov_count);
	if (flags & BIT_60 && (kind != KIND_WRITE || !endpoint->domain->profile->has_efa_options ||
			       fi_version() < FI_VERSION(2, 6)))
		violation("flag bit 60 is a hint only on an efa write, from libfabric 2.6");
	if (message->iov_count)
		draft.local =
			buffer_local(endpoint, *message->msg_iov,
				     message->desc ? *message->desc : NULL, kind_access(kind));
	return draft;
}

static bool is_full(const struct endpoint *endpoint, const struct queue *queue)
{
	const struct domain *domain = endpoint->domain;
	if (queue != &endpoint->tx || !domain->profile->hides_slots)
		return queue->used >= queue->size;
	size_t used = queue->used + domain->nic->own_packets;
	return used >= queue->size || used >= domain->knobs->efa_tx_queue;
}

static void check_transmit(const struct post *draft)
{
	const struct endpoint *endpoint = draft->endpoint;
	const struct profile *profile = endpoint->domain->profile;
	const struct peer *peer = endpoint->av ? av_peer(endpoint->av, draft->peer) : NULL;
	size_t max_size = draft->kind == KIND_SEND ? profile->max_send : profile->max_rma;
	bool flagged = draft->flags & FI_MORE;
	if (!peer && endpoint->state < LINK_UP)
		violation("a transmit on an endpoint that is not connected yet");
	if (draft->local.len > max_size)
		violation("a post of %zu bytes, and the limit is %zu", draft->local.len, max_size);
	if (profile->loses_batch_before_handshake && flagged && draft->kind == KIND_WRITE && peer &&
	    !peer->has_answered)
		violation("a write with FI_MORE before any post to that peer has completed");
	if (profile->loses_batch_that_overflows && is_full(endpoint, &endpoint->tx) &&
	    (flagged || endpoint->tx.held_count))
		violation("a batch of FI_MORE posts overflows the transmit queue");
}

static bool counts_down_to_zero(atomic_uint *counter)
{
	unsigned left = *counter;
	while (left && !atomic_compare_exchange_weak(counter, &left, left - 1))
		continue;
	return left == 1;
}

/* Returns the error for the call itself, or 0. May also mark the post to fail later. */
static int choose_failure(struct post *draft)
{
	struct domain *domain = draft->endpoint->domain;
	struct strict_nic *nic = domain->nic;
	if (is_full(draft->endpoint, &draft->endpoint->tx) || draft->endpoint->cq->credits == 0)
		return FI_EAGAIN;
	if (draft->kind == KIND_WRITE && counts_down_to_zero(&nic->refuse_write_in))
		return nic->refuse_with ? nic->refuse_with : FI_EAGAIN;
	if (domain_chance(domain, domain->knobs->eagain_percent, 100))
		return FI_EAGAIN;
	if (!domain_chance(domain, domain->knobs->errors_per_million, 1000000))
		return 0;
	if (domain_chance(domain, 1, 3))
		return FI_EIO;
	draft->request.fault = domain_chance(domain, 1, 2) ? FAULT_NO_EFFECT : FAULT_AFTER_EFFECT;
	return 0;
}

static void count_post(struct strict_nic *nic, const struct post *post)
{
	bool flagged = post->flags & FI_MORE;
	nic->posts++;
	nic->held++;
	nic->bytes += post->local.len;
	if (post->kind == KIND_WRITE) {
		nic->writes++;
		nic->flagged_writes += flagged;
		nic->bit_60_writes += (post->flags & BIT_60) != 0;
	} else if (post->kind == KIND_READ) {
		nic->reads++;
		nic->flagged_reads += flagged;
	}
}

static void count_doorbell(struct strict_nic *nic, uint64_t batch)
{
	uint64_t longest = nic->max_batch;
	while (batch > longest && !atomic_compare_exchange_weak(&nic->max_batch, &longest, batch))
		continue;
	nic->held -= batch;
	nic->doorbells++;
}

static void hold(struct queue *queue, struct post *post)
{
	list_append(&queue->held, &post->node);
	queue->held_count++;
}

static void ring(struct queue *queue, void (*submit)(struct post *))
{
	for (struct post *post; (post = post_of(list_pop(&queue->held)));)
		submit(post);
	queue->held_count = 0;
}

static ssize_t transmit(struct post draft)
{
	struct endpoint *endpoint = draft.endpoint;
	struct strict_nic *nic = endpoint->domain->nic;
	check_transmit(&draft);
	int error = draft.flags & ~KNOWN_FLAGS ? FI_EBADFLAGS : choose_failure(&draft);
	if (error) {
		nic->refused++;
		return -error;
	}
	count_post(nic, &draft);
	hold(&endpoint->tx, post_new(draft));
	if (!(draft.flags & FI_MORE)) {
		count_doorbell(nic, endpoint->tx.held_count);
		ring(&endpoint->tx, initiator_submit);
	}
	return 0;
}

static ssize_t send_message(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
	return transmit(draft_of(fid, KIND_SEND, message, flags));
}

static ssize_t transmit_rma(struct fid_ep *fid, enum kind kind, const struct fi_msg_rma *rma,
			    uint64_t flags)
{
	if (!(endpoint_of(&fid->fid)->caps & FI_RMA))
		violation("RMA on an endpoint without FI_RMA");
	const struct fi_msg local = {.msg_iov = rma->msg_iov,
				     .desc = rma->desc,
				     .iov_count = rma->iov_count,
				     .addr = rma->addr,
				     .context = rma->context};
	struct post draft = draft_of(fid, kind, &local, flags);
	if (rma->rma_iov_count != 1 || rma->rma_iov->len != draft.local.len)
		violation("RMA needs one remote iov, as long as the local one");
	draft.request.key = rma->rma_iov->key;
	draft.request.remote = rma->rma_iov->addr;
	return transmit(draft);
}

static ssize_t write_message(struct fid_ep *fid, const struct fi_msg_rma *rma, uint64_t flags)
{
	return transmit_rma(fid, KIND_WRITE, rma, flags);
}

static ssize_t read_message(struct fid_ep *fid, const struct fi_msg_rma *rma, uint64_t flags)
{
	return transmit_rma(fid, KIND_READ, rma, flags);
}

static void submit_receive(struct post *post)
{
	struct endpoint *endpoint = post->endpoint;
	if (endpoint->state == LINK_DOWN) {
		post_end(post, FI_ECANCELED);
		return;
	}
	list_append(&endpoint->receives, &post->node);
	endpoint->domain->nic->receives++;
	if (endpoint->starved)
		poller_wake_at(&endpoint->cq->poller, AT_ONCE);
	endpoint->starved = false;
}

static ssize_t receive_message(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
	struct post draft = draft_of(fid, KIND_RECEIVE, message, flags);
	struct endpoint *endpoint = draft.endpoint;
	if (flags & ~(FI_COMPLETION | FI_MORE))
		return -FI_EBADFLAGS;
	if (is_full(endpoint, &endpoint->rx))
		return -FI_EAGAIN;
	hold(&endpoint->rx, post_new(draft));
	if (!(flags & FI_MORE))
		ring(&endpoint->rx, submit_receive);
	return 0;
}

OPS(fi_ops_msg, message_ops, .sendmsg = send_message, .recvmsg = receive_message);
OPS(fi_ops_rma, rma_ops, .writemsg = write_message, .readmsg = read_message);

struct fi_ops_msg *const message_calls = &message_ops;
struct fi_ops_rma *const rma_calls = &rma_ops;
