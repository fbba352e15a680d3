/* Connectionless rails (FI_EP_RDM). All links share the rail's one endpoint, and each datagram
 * carries the ID of its link.
 *
 * libfabric cannot cancel a post on such an endpoint. So a closing link waits until the NIC has
 * completed its RMA, and stays allocated after that until the provider has returned its packets. */
#include <rdma/fi_errno.h>

#include "rail/fabric/abi.h"
#include "rail/fabric/av.h"
#include "rail/fabric/loopback.h"
#include "rail/fabric/memory.h"
#include "rail/fabric/packets.h"
#include "rail/fabric/progress.h"
#include "rail/fabric/rdma_cm.h"
#include "rail/fabric/tcp_guard.h"
#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/log.h"
#include "wire/datagram.h"

#define EQ_READ_INTERVAL (10 * MILLISECOND)

enum {
	MAX_GAP_CHECKS = 3,
	MAX_DISCARDS = 4096, /* ends the wait for a sender that never pauses */
};

struct rdm_rail {
	struct fabric base;
	struct tx_queue queue;
	struct av av;
	struct ranges links;  /* by local ID */
	struct list released; /* links in LINK_RELEASED */
	uint64_t eq_due;      /* when to read the event queue next */
	struct tcp_guard guard;
};

struct rdm_request {
	struct conn_request base;
	struct rail_name name;
	uint64_t remote_id;
	struct link *accepted;
};

/* Tracks the sequence numbers of received datagrams, which may arrive out of order. */
struct gaps {
	uint32_t arrived;	 /* how many have arrived */
	uint32_t next;		 /* the highest number seen, plus one */
	uint32_t missing, below; /* the current gap: @missing numbers, all less than @below */
	unsigned checks;	 /* that found this gap still open */
	uint64_t checked_at;
};

struct rdm_link {
	struct fabric_link base;
	struct range id;
	bool is_listed;	    /* in the rail's links, so that it receives datagrams */
	uint64_t remote_id; /* 0 until the link is up */
	struct av_address *address;
	struct rdm_request *request; /* that the link will accept, until it is started; or NULL */
	uint32_t next_number;	     /* to send */
	struct gaps gaps;
	uint64_t rma_wait, rma_checked_at; /* how long the closing link has waited for its RMA */
};

static struct rdm_rail *rdm_rail_of(const struct rail *rail)
{
	return container_of(rail, struct rdm_rail, base.rail);
}

static struct rdm_link *rdm_link_of(const struct fabric_link *link)
{
	return container_of(link, struct rdm_link, base);
}

/* ---- The endpoint ---- */

static size_t size_limit(const struct fabric *fabric, int option)
{
	size_t size = 0;
	int rc = fi_getopt(&fabric->shared_ep->fid, FI_OPT_ENDPOINT, option, &size,
			   &(size_t){sizeof size});
	return rc == 0 ? size : fabric->info->ep_attr->max_msg_size;
}

/* A libfabric that is too old to know @option is also too old to write with the NIC. */
static bool emulates(const struct fabric *fabric, int option)
{
	bool answer = true;
	if (option)
		fi_getopt(&fabric->shared_ep->fid, FI_OPT_ENDPOINT, option, &answer,
			  &(size_t){sizeof answer});
	return option && answer;
}

static int set_limits(struct rdm_rail *rail)
{
	struct fabric *fabric = &rail->base;
	const struct provider *provider = fabric->provider;
	if (emulates(fabric, provider->emulates_read_option) ||
	    emulates(fabric, provider->emulates_write_option)) {
		log_line(&fabric->loop->settings, LOG_INFO,
			 "emulating transfers: %s lacks RDMA reads or writes in hardware",
			 fabric->info->domain_attr->name);
		fabric->caps.max_piece = 0;
	}
	rail->queue.size = provider->queues_are_elastic ? SIZE_MAX : fabric->info->tx_attr->size;
	return fabric_set_limits(fabric, size_limit(fabric, ABI_OPT_MAX_MSG_SIZE),
				 size_limit(fabric, ABI_OPT_MAX_RMA_SIZE));
}

static int bind_event_queue(struct fabric *fabric)
{
	struct fid_eq *eq = fabric->eq;
	int rc = eq ? 0 : fi_eq_open(fabric->fabric, &(struct fi_eq_attr){0}, &eq, NULL);
	if (rc < 0)
		return rc;
	fabric->eq = eq;
	return fi_ep_bind(fabric->shared_ep, &eq->fid, 0);
}

/* Without the first option, the provider may copy device memory with the CPU, and a post would then
 * depend on the peer's process. Without the second, efa fails each post from CUDA memory that
 * consists of several mappings. */
static void require_peer_to_peer(struct fid *ep)
{
	fi_setopt(ep, FI_OPT_ENDPOINT, FI_OPT_FI_HMEM_P2P, &(int){FI_HMEM_P2P_REQUIRED},
		  sizeof(int));
	fi_setopt(ep, FI_OPT_ENDPOINT, ABI_OPT_CUDA_API_PERMITTED, &(bool){false}, sizeof(bool));
}

static int fail_endpoint(const struct fabric *fabric, int rc)
{
	const char *advice = fabric->provider->invalid_endpoint_advice;
	rc = fabric_fail(rc, "open an endpoint");
	return rc == -EINVAL && advice ? fail(rc, "%s: %s", error_text(), advice) : rc;
}

static int enable_endpoint(struct rdm_rail *rail, struct fi_info *info)
{
	struct fabric *fabric = &rail->base;
	struct fid_ep *ep;
	int rc = fi_endpoint(fabric->domain, info, &ep, NULL);
	if (rc < 0)
		return fail_endpoint(fabric, rc);
	fabric->shared_ep = ep;
	rc = fi_ep_bind(ep, &fabric->cq->fid, FI_TRANSMIT | FI_RECV);
	if (rc == 0)
		rc = fi_ep_bind(ep, &rail->av.fid->fid, 0);
	if (rc == 0 && fabric->provider->needs_event_queue)
		rc = bind_event_queue(fabric);
	if (rc == 0 && fabric->caps.reaches_devices)
		require_peer_to_peer(&ep->fid);
	if (rc == 0)
		rc = fi_enable(ep);
	return rc < 0 ? fail_endpoint(fabric, rc) : 0;
}

/* Ends every post of every link. Does nothing if the endpoint is not open. */
static void close_endpoint(struct rdm_rail *rail)
{
	if (!rail->base.shared_ep)
		return;
	for (unsigned left = tcp_guard_stop(&rail->guard); left > 0; left--)
		fi_cq_read(rail->base.cq, NULL, 0);
	registrations_close_bound(&rail->base);
	CLOSE_IF_OPEN(rail->base.shared_ep);
	rail->queue.size = rail->queue.posts; /* leaves no room for further posts */
}

static int post_receives(struct fabric *fabric)
{
	size_t count = min_u64(SHARED_RECEIVES, fabric->info->rx_attr->size);
	fabric->cq_reserved = 0;
	return packets_post_receives(fabric, NULL, min_u64(count, fabric->cq_size / 2));
}

/* rxm leaves pointers to a closed endpoint's objects in the completion queue, and fi_trywait would
 * follow them. So an endpoint that fails to open takes the queue with it. */
static void discard_endpoint(struct rdm_rail *rail)
{
	struct fabric *fabric = &rail->base;
	close_endpoint(rail);
	loop_unwatch(fabric->loop, &fabric->cq_watch);
	CLOSE_IF_OPEN(fabric->cq);
	packets_destroy(fabric);
}

static int replace_cq(struct fabric *fabric)
{
	int rc = fabric_open_cq(fabric);
	return rc < 0 ? rc : progress_watch_cq(fabric);
}

static int open_endpoint(struct fabric *fabric, struct fi_info *info)
{
	struct rdm_rail *rail = rdm_rail_of(&fabric->rail);
	int rc = fabric->cq ? 0 : replace_cq(fabric);
	int fd_guess = fabric_next_fd(fabric);
	if (rc == 0)
		rc = enable_endpoint(rail, info);
	if (rc == 0)
		rc = set_limits(rail);
	if (rc == 0)
		rc = fabric_read_name(fabric, &fabric->shared_ep->fid);
	if (rc == 0 && fabric->provider->uses_sockets)
		rc = tcp_guard_start(&rail->guard,
				     fabric->caps.is_polled ? NULL : &fabric->cq_watch, fd_guess,
				     provider_min_request_size(fabric->provider));
	if (rc == 0)
		rc = post_receives(fabric);
	if (rc < 0)
		discard_endpoint(rail);
	else if (fabric->provider->shares_mappings)
		av_join_process(&rail->av);
	return rc;
}

/* ---- Opening a link ---- */

static int new_link(struct rail *base, struct conn_request *request, struct link **made)
{
	struct rdm_rail *rail = rdm_rail_of(base);
	if (!rail->base.shared_ep)
		return fail(-ENETDOWN, "rail %u is disabled, since its NIC never completed a post",
			    base->index);
	struct rdm_link *link = heap_alloc_zeroed(sizeof *link);
	if (!link)
		return fail(-ENOMEM, "no memory for a link");
	fabric_link_init(&link->base, base, &rail->queue);
	link->base.ep = rail->base.shared_ep;
	link->request = request ? container_of(request, struct rdm_request, base) : NULL;
	/* The ID is random, since anyone can send to the endpoint, and since a restarted peer may
	 * have its old address. */
	uint64_t id;
	entropy_take(&rail->base.loop->entropy, &id, sizeof id);
	ranges_add(&rail->links, &link->id, id, id);
	link->is_listed = true;
	rail->base.open_links++;
	*made = &link->base.link;
	return 0;
}

static int send_datagram(struct rdm_link *link, struct datagram *datagram)
{
	struct packet *packet = packet_new(fabric_of(link->base.link.rail));
	if (!packet)
		return -ENOMEM;
	datagram->from = link->id.first;
	packet->len = datagram_encode(packet->bytes, datagram);
	packet_send(&link->base, packet);
	return 0;
}

static int send_first(struct rdm_link *link, const struct rail_name *to, struct datagram *datagram)
{
	int rc = av_acquire(&rdm_rail_of(link->base.link.rail)->av, to, &link->address);
	if (rc < 0)
		return rc;
	link->base.to = link->address->addr;
	return send_datagram(link, datagram);
}

static int accept_link(struct rdm_rail *rail, struct rdm_link *link, const uint8_t *token,
		       size_t len)
{
	struct rdm_request *request = link->request;
	link->request = NULL;
	link->remote_id = request->remote_id;
	rail_scope_name(&rail->base.rail, &request->name);
	tcp_guard_reset_lowat_soon(&rail->guard);
	struct datagram datagram = {
		.type = DATAGRAM_ACCEPT, .to = link->remote_id, .data = token, .len = len};
	int rc = send_first(link, &request->name, &datagram);
	if (rc == 0)
		request->accepted = &link->base.link;
	return rc;
}

static int connect_link(struct link *base, const struct rail_name *to, const uint8_t *token,
			size_t len)
{
	struct datagram datagram = {.type = DATAGRAM_REQUEST,
				    .name = base->rail->name.bytes,
				    .name_len = base->rail->name.len,
				    .data = token,
				    .len = len};
	return send_first(rdm_link_of(fabric_link_of(base)), to, &datagram);
}

static int start_link(struct link *base, const struct rail_name *to, const uint8_t *token,
		      size_t len)
{
	struct rdm_rail *rail = rdm_rail_of(base->rail);
	struct rdm_link *link = rdm_link_of(fabric_link_of(base));
	if (link->request)
		return accept_link(rail, link, token, len);
	int rc = fabric_check_name(&rail->base, to);
	return rc < 0 ? rc : rdma_cm_connect(&link->base, to, token, len, connect_link);
}

/* ---- Closing a link ---- */

/* Stops receiving for the link. If the link has broken, this also tells the remote side, because
 * the owner may have no other link on which to report that. -ECONNRESET came from the remote side,
 * so needs no report. */
static void unlist(struct rdm_rail *rail, struct rdm_link *link)
{
	ranges_remove(&rail->links, &link->id);
	link->is_listed = false;
	int failure = link->base.failure;
	if (failure && failure != -ECONNRESET && link->remote_id && rail->base.shared_ep)
		send_datagram(link,
			      &(struct datagram){.type = DATAGRAM_EMPTY, .to = link->remote_id});
}

/* The timeout disables the rail for good, so it is far longer than a NIC takes to fail a post. A
 * stall of this process counts as one second, since the completions may only be unread. */
static bool rma_has_timed_out(const struct loop *loop, struct rdm_link *link)
{
	link->rma_wait += min_u64(loop->now - link->rma_checked_at, SECOND);
	link->rma_checked_at = loop->now;
	uint64_t peer_timeout = loop->settings.peer_timeout_ms * MILLISECOND;
	return link->rma_wait > max_u64(6 * peer_timeout, 20 * SECOND);
}

/* The only way to end a post that the NIC does not complete. Breaks every link. */
static void disable_rail(struct rdm_rail *rail)
{
	close_endpoint(rail);
	rail->base.rail.is_disabled = true;
	loop_unwatch(rail->base.loop, &rail->base.cq_watch);
	while (rail->links.root) {
		struct rdm_link *link = container_of(rail->links.root, struct rdm_link, id);
		unlist(rail, link);
		fabric_link_break(&link->base, -ENETDOWN);
	}
}

static bool shut_link(struct fabric_link *base)
{
	struct rdm_rail *rail = rdm_rail_of(base->link.rail);
	struct rdm_link *link = rdm_link_of(base);
	struct loop *loop = rail->base.loop;
	if (link->is_listed)
		unlist(rail, link);
	if (!list_empty(&base->backlog) && loop->now < base->linger_until)
		return false;
	if (base->rma_posts == 0 || !rail->base.shared_ep)
		return true;
	/* fabrt_close must not wait for a peer, and every other link is closing too. */
	if (loop->closing && loop->now >= base->linger_until) {
		disable_rail(rail);
		return true;
	}
	if (rma_has_timed_out(loop, link)) {
		log_line(&loop->settings, LOG_WARN,
			 "disabling rail %u: its NIC has not completed a post",
			 base->link.rail->index);
		disable_rail(rail);
		return true;
	}
	/* An unfinished post batch would never start. Ring the doorbell with an empty datagram. */
	if (rail->queue.needs_doorbell && list_empty(&base->backlog))
		send_datagram(link, &(struct datagram){.type = DATAGRAM_EMPTY});
	return false;
}

static void free_link(struct rdm_rail *rail, struct rdm_link *link)
{
	if (link->address)
		av_release(&rail->av, link->address);
	list_remove(&link->base.node);
	heap_free(link);
}

static void release_link(struct fabric_link *link)
{
	struct rdm_rail *rail = rdm_rail_of(link->link.rail);
	if (link->sends == 0)
		free_link(rail, rdm_link_of(link));
	else
		list_move(&rail->released, &link->node);
}

/* ---- Datagrams ---- */

/* A DATAGRAM_FRAME needs no sender's ID, so its from field holds the bytes still to come. */
static size_t fill_packet(struct fabric_link *base, struct packet *packet, const void *rest,
			  size_t len)
{
	struct rdm_link *link = rdm_link_of(base);
	size_t part = min_u64(len, fabric_of(base->link.rail)->packets.size - DATAGRAM_PREFIX_SIZE);
	struct datagram datagram = {.type = DATAGRAM_FRAME,
				    .number = link->next_number++,
				    .to = link->remote_id,
				    .from = len - part,
				    .data = rest,
				    .len = part};
	packet->len = datagram_encode(packet->bytes, &datagram);
	return part;
}

/* A refused request gets no answer. Answering would spend an address and a connection on any
 * unauthenticated sender. */
static void handle_request(struct fabric *fabric, const struct datagram *datagram)
{
	struct rdm_request request = {
		.base = {&fabric->rail, datagram->data, datagram->len},
		.name.len = datagram->name_len,
		.remote_id = datagram->from,
	};
	memcpy(request.name.bytes, datagram->name, datagram->name_len);
	if (fabric_check_name(fabric, &request.name) < 0)
		return;
	fabric->rail.events->requested(fabric->rail.owner, &request.base);
	if (request.accepted)
		request.accepted->events->up(request.accepted->owner, NULL, 0);
}

/* Counts a datagram, and returns false if an earlier one is lost. A provider over sockets
 * reconnects silently, so a link could keep answering probes while a frame never arrives.
 *
 * A datagram is lost if it is still missing at MAX_GAP_CHECKS later arrivals, each at least @period
 * after the last. A stall of this process therefore counts as one check only. */
static bool gaps_count(struct gaps *gaps, uint32_t number, uint64_t now, uint64_t period)
{
	gaps->arrived++;
	if ((int32_t)(number - gaps->next) >= 0)
		gaps->next = number + 1;
	if (gaps->missing > 0 && (int32_t)(number - gaps->below) < 0)
		gaps->missing--;
	if (gaps->missing == 0) {
		gaps->missing = gaps->next - gaps->arrived;
		gaps->below = gaps->next;
		gaps->checks = 0;
		gaps->checked_at = now;
	} else if (now - gaps->checked_at >= period) {
		gaps->checks++;
		gaps->checked_at = now;
	}
	return gaps->checks < MAX_GAP_CHECKS;
}

static void handle_frame(const struct loop *loop, struct rdm_link *link,
			 const struct datagram *datagram)
{
	uint64_t period = loop->settings.peer_timeout_ms * MILLISECOND / 8;
	if (!gaps_count(&link->gaps, datagram->number, loop->now, period))
		fabric_link_break(&link->base, -EIO);
	packets_deliver(&link->base, datagram->data, datagram->len, datagram->from == 0);
}

static void handle_packet(struct fabric *fabric, struct fabric_link *no_link, const uint8_t *bytes,
			  size_t len)
{
	(void)no_link;
	struct rdm_rail *rail = rdm_rail_of(&fabric->rail);
	struct datagram datagram;
	if (!datagram_decode(bytes, len, &datagram))
		return;
	if (datagram.type == DATAGRAM_REQUEST) {
		handle_request(fabric, &datagram);
		return;
	}
	struct range *found = ranges_find(&rail->links, datagram.to, datagram.to);
	struct rdm_link *link = found ? container_of(found, struct rdm_link, id) : NULL;
	if (!link || link->base.state != LINK_OPEN)
		return;
	if (datagram.type == DATAGRAM_FRAME) {
		handle_frame(fabric->loop, link, &datagram);
	} else if (datagram.type == DATAGRAM_EMPTY) {
		fabric_link_break(&link->base, -ECONNRESET);
	} else if (datagram.type == DATAGRAM_ACCEPT && !link->remote_id && datagram.from) {
		link->remote_id = datagram.from;
		/* The remote provider may have made the TCP connection, to this rail's port. */
		tcp_guard_reset_lowat_soon(&rail->guard);
		link->base.link.events->up(link->base.link.owner, datagram.data, datagram.len);
	}
}

/* ---- The rail ---- */

/* These errors are only logged. A link that one affects has failed posts, or times out. */
static void log_errors(struct rdm_rail *rail)
{
	struct fabric *fabric = &rail->base;
	struct fi_eq_err_entry error = {0};
	rail->eq_due = fabric->loop->now + EQ_READ_INTERVAL;
	for (; fi_eq_readerr(fabric->eq, &error, 0) > 0; error = (struct fi_eq_err_entry){0})
		log_line(&fabric->loop->settings, LOG_WARN, "rail %u: %s", fabric->rail.index,
			 fi_strerror(error.err));
}

/* The provider accepts connections inside fi_cq_read, which the links need even if no fd is free.
 * The queue's wait fd then stays ready, so during the guard's pause the rail polls on a timer. */
static bool poll_rail(struct poller *poller)
{
	struct rdm_rail *rail = container_of(poller, struct rdm_rail, base.poller);
	if (rail->base.eq && rail->base.loop->now >= rail->eq_due)
		log_errors(rail);
	if (rail->guard.listener < 0)
		return progress_poll(&rail->base, false);
	bool has_evicted = tcp_guard_evict(&rail->guard);
	if (!tcp_guard_admit(&rail->guard) && !tcp_guard_is_paused(&rail->guard))
		tcp_guard_pause(&rail->guard);
	errno = 0; /* on reading the end of a socket, 1.17 takes a stale EAGAIN for the result */
	bool found_work = progress_poll(&rail->base, has_evicted);
	tcp_guard_track(&rail->guard);
	return found_work;
}

static bool arm_rail(struct poller *poller)
{
	struct rdm_rail *rail = container_of(poller, struct rdm_rail, base.poller);
	if (!list_empty(&rail->guard.rejected))
		return false;
	tcp_guard_admit(&rail->guard); /* fi_trywait may accept too */
	bool may_sleep = progress_arm(&rail->base);
	tcp_guard_track(&rail->guard);
	return may_sleep;
}

static int listen_on(struct rail *rail, uint16_t port)
{
	return fabric_listen(fabric_of(rail), port, open_endpoint);
}

/* If the provider shares mappings, this may run on another thread after the loop is gone. */
static void destroy_rail(struct fabric *fabric)
{
	struct rdm_rail *rail = rdm_rail_of(&fabric->rail);
	close_endpoint(rail);
	list_each (node, &rail->released)
		free_link(rail, container_of(node, struct rdm_link, base.node));
	av_close(&rail->av);
	fabric_close(fabric);
	heap_free(rail);
}

/* rxm frees a connection's endpoint, then handles the completions that are still unread, and posts
 * each received buffer again on the freed endpoint. Over tcp it posts to a shared queue instead. */
static void discard_completions(struct fabric *fabric)
{
	if (!fabric->shared_ep || !fabric->provider->uses_rdma_cm || fabric->caps.is_polled)
		return;
	bool is_empty = false;
	for (unsigned left = MAX_DISCARDS; left > 0 && !is_empty; left--) {
		is_empty = progress_may_wait(fabric, &fabric->cq->fid);
		if (fi_cq_read(fabric->cq, &(struct fi_cq_msg_entry){0}, 1) == -FI_EAVAIL)
			fi_cq_readerr(fabric->cq, &(struct abi_cq_err_entry){0}.entry, 0);
	}
}

static void close_rail(struct rail *rail)
{
	struct fabric *fabric = fabric_of(rail);
	progress_stop(fabric);
	discard_completions(fabric);
	if (fabric->provider->shares_mappings && fabric->shared_ep)
		av_leave_process(&rdm_rail_of(rail)->av, destroy_rail);
	else
		destroy_rail(fabric);
}

static const struct rail_ops rail_ops = {
	.close = close_rail,
	.listen = listen_on,
	.register_host = memory_register_host,
	.register_device = memory_register,
	.pin_limit = memory_pin_limit,
	.flush = loopback_flush,
	.deregister = memory_deregister,
	.new_link = new_link,
	.start = start_link,
	.close_link = progress_close_link,
	.receive = link_post_receive,
	.send = packets_send_frame,
	.post_rma = post_rma,
};

static const struct endpoint_ops endpoint_ops = {
	.shut = shut_link,
	.release = release_link,
	.fill_packet = fill_packet,
	.handle_packet = handle_packet,
};

int connectionless_rail_open(struct loop *loop, const struct query *query,
			     const struct fi_info *info, struct rail **opened)
{
	struct rdm_rail *rail = heap_alloc_zeroed(sizeof *rail);
	if (!rail)
		return fail(-ENOMEM, "no memory for a rail");
	struct fabric *fabric = &rail->base;
	fabric->rail.ops = &rail_ops;
	fabric->endpoint_ops = &endpoint_ops;
	list_init(&rail->released);
	tcp_guard_init(&rail->guard, loop, &fabric->rail, true, NULL);
	int rc = fabric_open(fabric, loop, query, info);
	if (rc == 0)
		rc = av_open(&rail->av, fabric);
	if (rc == 0)
		rc = progress_start(fabric, poll_rail, arm_rail);
	if (rc < 0)
		close_rail(&fabric->rail);
	else
		*opened = &fabric->rail;
	return rc;
}
