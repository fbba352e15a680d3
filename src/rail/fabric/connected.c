/* Connected rails (FI_EP_MSG). Each link has its own endpoint, and closing that endpoint ends all
 * of the link's posts. An event queue reports connection requests, connects and disconnects. */
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <stdalign.h>
#include <stdlib.h>

#include "rail/fabric/abi.h"
#include "rail/fabric/loopback.h"
#include "rail/fabric/memory.h"
#include "rail/fabric/packets.h"
#include "rail/fabric/progress.h"
#include "rail/fabric/rdma_cm.h"
#include "rail/fabric/tcp_faults.h"
#include "rail/fabric/tcp_guard.h"
#include "rail/fabric/tcp_sockets.h"
#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/tcp.h"

/* Reading the event queue on every turn would cost up to a quarter of a round trip. */
#define EQ_READ_INTERVAL (500 * MICROSECOND)
/* Once the loop has slept, the queue's fd reports the next event. The queue is still read after
 * this time, because another poller may have prevented the sleep. */
#define ARMED_EQ_READ_INTERVAL (20 * MILLISECOND)

enum {
	MAX_EVENTS_PER_TURN = 64,
	MAX_CM_DATA = 256,
	MIN_IDLE_TURNS = 16,
	SOCKETS_PER_TURN = 64, /* fewer than one fi_cq_read of the tcp provider reaches */
};

struct msg_rail {
	struct fabric base;
	struct fid_pep *listener;
	struct watch eq_watch;
	uint64_t eq_due; /* when to read the event queue next; 0 if it may have events */
	bool eq_armed;	 /* the queue has not been read since fi_trywait cleared its fd */
	struct tcp_guard guard;
	unsigned links;
};

struct msg_request {
	struct conn_request base;
	struct fi_info *info;
	int fd_guess;
	bool has_endpoint, is_accepted;
};

struct msg_link {
	struct fabric_link base;
	struct tx_queue queue;
	struct msg_request *request; /* that the link will accept, until it is started; or NULL */
	/* If the provider uses sockets: the link's socket once it is connected, or else -1. */
	int fd, fd_guess;
	int unread;	     /* bytes in the socket, when end_reads last looked */
	unsigned idle_turns; /* since that number changed; 0 before end_reads */
};

static struct msg_rail *msg_rail_of(const struct rail *rail)
{
	return container_of(rail, struct msg_rail, base.rail);
}

static struct msg_link *msg_link_of(const struct link *link)
{
	return container_of(link, struct msg_link, base.link);
}

/* ---- A link's socket ---- */

/* Returns -1 for a connection that was reset. */
static int find_socket(const struct msg_link *link)
{
	struct fid_ep *ep = link->base.ep;
	int fd = -1;
	if (fi_version() >= FI_VERSION(2, 2) && fi_control(&ep->fid, ABI_GET_FD, &fd) == 0)
		return fd;
	union ip local, remote;
	if (fi_getname(&ep->fid, &local, &(size_t){sizeof local}) < 0 ||
	    fi_getpeer(ep, &remote, &(size_t){sizeof remote}) < 0)
		return -1;
	return tcp_find(link->fd_guess, &local, &remote);
}

/* The link gets no TCP_USER_TIMEOUT, which would end it while this process leaves a full socket
 * unread. Liveness probes cover a link that has data in flight. */
static void adopt_socket(const struct fabric *fabric, struct msg_link *link)
{
	if (!fabric->provider->uses_sockets || link->fd >= 0)
		return;
	link->fd = find_socket(link);
	if (link->fd >= 0)
		tcp_keep_alive(link->fd, fabric->loop->settings.peer_timeout_ms,
			       LINK_KEEPALIVE_PROBES);
}

static bool count_bytes(struct link *link, struct link_progress *progress)
{
	int fd = msg_link_of(link)->fd;
	return fd >= 0 && tcp_count_bytes(fd, progress);
}

/* ---- Opening a link ---- */

static int open_endpoint(struct fabric *fabric, struct msg_link *link, struct fi_info *info)
{
	/* verbs copies a small write with the CPU, even from a dmabuf that has no address. */
	if (fabric->caps.reaches_devices)
		info->tx_attr->inject_size = 0;
	/* The rail counts the queue's entries itself. The provider takes no credits for an endpoint
	 * that claims several receive contexts, and ignores the number otherwise. */
	if (fi_version() < fabric->provider->shares_cq_from)
		info->ep_attr->rx_ctx_cnt = 2;
	link->fd_guess = link->request ? link->request->fd_guess : fabric_next_fd(fabric);
	struct fid_ep *ep;
	errno = 0; /* see fabric_fail */
	int rc = fi_endpoint(fabric->domain, info, &ep, &link->base);
	if (rc < 0)
		return fabric_fail(rc, "open an endpoint");
	if (link->request)
		link->request->has_endpoint = true;
	link->base.ep = ep;
	rc = fi_ep_bind(ep, &fabric->cq->fid, FI_TRANSMIT | FI_RECV);
	if (rc == 0)
		rc = fi_ep_bind(ep, &(fabric->link_eq ? fabric->link_eq : fabric->eq)->fid, 0);
	if (rc == 0)
		rc = fi_enable(ep);
	if (rc == 0)
		return 0;
	CLOSE_IF_OPEN(link->base.ep);
	return fabric_fail(rc, "open an endpoint");
}

/* In 1.17, verbs resolves the destination in fi_endpoint and ignores that of fi_connect. */
static int open_endpoint_to(struct fabric *fabric, struct msg_link *link,
			    const struct rail_name *to)
{
	struct fi_info *info = fi_dupinfo(fabric->info);
	void *destination = malloc(to->len); /* fi_freeinfo frees it */
	int rc = info && destination ? 0 : fail(-ENOMEM, "no memory for a link");
	if (rc == 0) {
		free(info->dest_addr);
		info->dest_addr = memcpy(destination, to->bytes, to->len);
		info->dest_addrlen = to->len;
		rc = open_endpoint(fabric, link, info);
	} else {
		free(destination);
	}
	fi_freeinfo(info);
	return rc;
}

static int new_link(struct rail *rail, struct conn_request *request, struct link **made)
{
	struct fabric *fabric = fabric_of(rail);
	struct msg_link *link = heap_alloc_zeroed(sizeof *link);
	if (!link)
		return fail(-ENOMEM, "no memory for a link");
	fabric_link_init(&link->base, rail, &link->queue);
	link->base.may_batch = true;
	link->fd = -1;
	link->queue.size =
		fabric->provider->queues_are_elastic ? SIZE_MAX : fabric->info->tx_attr->size;
	int rc = 0;
	if (request) {
		link->request = container_of(request, struct msg_request, base);
		rc = open_endpoint(fabric, link, link->request->info);
	} else if (fabric->provider->sends_in_place) {
		/* The owner posts receives on the endpoint before it starts the link. */
		rc = open_endpoint(fabric, link, fabric->info);
	}
	if (rc < 0) {
		heap_free(link);
		return rc;
	}
	msg_rail_of(rail)->links++;
	fabric->open_links++;
	*made = &link->base.link;
	return 0;
}

/* A quarter of the completion queue is left to sends and RMA. */
static int post_receives(struct fabric *fabric, struct msg_link *link)
{
	if (fabric->provider->sends_in_place)
		return 0;
	size_t count = min_u64(LINK_RECEIVES, fabric->info->rx_attr->size);
	if (fabric->cq_reserved + count > fabric->cq_size - fabric->cq_size / 4)
		return fail(-EBUSY, "the rail's completion queue has no room for another link");
	link->base.wanted_receives = (unsigned)count;
	return packets_post_receives(fabric, &link->base, count);
}

/* Further receives may fill only half of the completion queue, to leave room for new links. Without
 * them the peer's NIC retries its sends, so a failure here costs only speed.
 *
 * verbs cannot cancel a receive. So a link gives back each spare one when a frame has used it. */
static void expect_frames(struct link *base, size_t bytes)
{
	struct fabric *fabric = fabric_of(base->rail);
	struct fabric_link *link = fabric_link_of(base);
	size_t frames = (bytes + fabric->caps.max_frame - 1) / fabric->caps.max_frame;
	link->wanted_receives =
		(unsigned)min_u64(LINK_RECEIVES + frames, fabric->info->rx_attr->size);
	while (link->receives < link->wanted_receives && !link->failure &&
	       fabric->cq_reserved < fabric->cq_size / 2 && packets_have_spare(fabric) &&
	       packets_post_receives(fabric, link, 1) == 0)
		continue;
}

static int accept_link(struct msg_rail *rail, struct msg_link *link, const uint8_t *token,
		       size_t len)
{
	struct msg_request *request = link->request;
	link->request = NULL;
	adopt_socket(&rail->base, link);
	int rc = post_receives(&rail->base, link);
	if (rc == 0)
		rc = tcp_guard_reset_lowat(&rail->guard, link->fd);
	if (rc < 0)
		return rc;
	rc = fi_accept(link->base.ep, token, len);
	request->is_accepted = rc == 0;
	rail->eq_due = 0;
	return rc < 0 ? fabric_fail(rc, "start a link") : 0;
}

static int connect_link(struct link *base, const struct rail_name *to, const uint8_t *token,
			size_t len)
{
	struct msg_rail *rail = msg_rail_of(base->rail);
	struct msg_link *link = msg_link_of(base);
	int rc = link->base.ep ? 0 : open_endpoint_to(&rail->base, link, to);
	if (rc == 0)
		rc = post_receives(&rail->base, link);
	if (rc < 0 || !link->base.ep)
		return rc;
	struct sockaddr_storage aligned = {0};
	memcpy(&aligned, to->bytes, to->len);
	rc = fi_connect(link->base.ep, &aligned, token, len);
	rail->eq_due = 0;
	return rc < 0 ? fabric_fail(rc, "start a link") : 0;
}

static int start_link(struct link *base, const struct rail_name *to, const uint8_t *token,
		      size_t len)
{
	struct msg_rail *rail = msg_rail_of(base->rail);
	struct msg_link *link = msg_link_of(base);
	if (link->request)
		return accept_link(rail, link, token, len);
	int rc = fabric_check_name(&rail->base, to);
	return rc < 0 ? rc : rdma_cm_connect(&link->base, to, token, len, connect_link);
}

/* ---- Closing a link ---- */

/* Makes the provider read to the end of the socket, so that it holds no half-received read. Returns
 * whether it has. Each read of the completion queue costs time for every link, so the links that
 * close together share the reads of the loop's turns.
 *
 * The provider never sees the end if a frame waits for a receive, but then no read is arriving
 * either. One turn may not reach every socket, so give up only when several have read nothing. */
static bool end_reads(struct msg_rail *rail, struct msg_link *link)
{
	if (link->fd < 0)
		return true;
	if (link->idle_turns++ == 0)
		shutdown(link->fd, SHUT_RDWR);
	int before = link->unread;
	link->unread = tcp_unread_bytes(link->fd);
	if (link->unread != before)
		link->idle_turns = 1;
	return link->idle_turns > MIN_IDLE_TURNS + rail->links / SOCKETS_PER_TURN;
}

static bool shut_link(struct fabric_link *base)
{
	struct msg_rail *rail = msg_rail_of(base->link.rail);
	struct msg_link *link = msg_link_of(&base->link);
	if (base->reads > 0 && fi_version() < rail->base.provider->closes_mid_read_from &&
	    !end_reads(rail, link))
		return false;
	link->fd = -1;
	CLOSE_IF_OPEN(base->ep);
	return true;
}

static void release_link(struct fabric_link *base)
{
	struct msg_link *link = container_of(base, struct msg_link, base);
	fabric_of(base->link.rail)->cq_reserved -= link->queue.posts + base->receives;
	msg_rail_of(base->link.rail)->links--;
	packets_reclaim(base);
	heap_free(link);
}

/* ---- Packets: each holds exactly one frame ---- */

static size_t fill_packet(struct fabric_link *link, struct packet *packet, const void *rest,
			  size_t len)
{
	(void)link;
	memcpy(packet->bytes, rest, len);
	packet->len = len;
	return len;
}

static void handle_packet(struct fabric *fabric, struct fabric_link *link, const uint8_t *bytes,
			  size_t len)
{
	(void)fabric;
	packets_deliver(link, bytes, len, true);
}

/* ---- The event queue ---- */

static void handle_request(struct msg_rail *rail, const struct fi_eq_cm_entry *entry, size_t len)
{
	struct fabric *fabric = &rail->base;
	struct msg_request request = {
		.base = {.rail = &fabric->rail, .token = entry->data, .len = len},
		.info = entry->info,
	};
	if (fabric->provider->uses_sockets) {
		union ip remote = ip_from_bytes(entry->info->dest_addr, entry->info->dest_addrlen);
		request.fd_guess = tcp_guard_take(&rail->guard, &remote);
	}
	fabric->rail.events->requested(fabric->rail.owner, &request.base);
	/* On verbs an endpoint takes over the request's handle, and closing it destroys both. */
	if (!request.is_accepted && (!request.has_endpoint || fabric->provider->uses_sockets))
		fi_reject(rail->listener, entry->info->handle, NULL, 0);
	fi_freeinfo(entry->info);
}

static void handle_link_event(uint32_t event, const struct fi_eq_cm_entry *entry, size_t len)
{
	struct fabric_link *link = entry->fid->context;
	if (event == FI_CONNECTED && link->state == LINK_OPEN) {
		adopt_socket(fabric_of(link->link.rail), msg_link_of(&link->link));
		link->link.events->up(link->link.owner, entry->data, len);
	} else if (event == FI_SHUTDOWN) {
		fabric_link_break(link, -ECONNRESET);
	}
}

static void read_error(struct fid_eq *eq)
{
	uint8_t data[MAX_CM_DATA];
	struct fi_eq_err_entry error = {.err_data = data, .err_data_size = sizeof data};
	if (fi_eq_readerr(eq, &error, 0) <= 0 || !error.fid || error.fid->fclass != FI_CLASS_EP)
		return;
	struct fabric_link *link = error.fid->context;
	fabric_link_break(link, fabric_status(-error.err));
	/* The link's cancelled receives may have been read first, and they name no cause. */
	if (link->failure == -ECONNRESET && error.err > 0 && error.err != FI_ECANCELED)
		link->failure = fabric_status(-error.err);
}

/* For the listener's queue, call tcp_guard_admit first. Returns whether there may be more to read.
 */
static bool read_event(struct msg_rail *rail, struct fid_eq *eq)
{
	alignas(struct fi_eq_cm_entry) uint8_t bytes[sizeof(struct fi_eq_cm_entry) + MAX_CM_DATA];
	const struct fi_eq_cm_entry *entry = (const void *)bytes;
	bool is_guarded = eq == rail->base.eq;
	uint32_t event;
	errno = 0; /* on reading the end of a socket, 1.17 takes a stale EAGAIN for the result */
	ssize_t len = fi_eq_read(eq, &event, bytes, sizeof bytes, 0);
	if (is_guarded)
		tcp_guard_track(&rail->guard);
	if (len == -FI_EAVAIL)
		read_error(eq);
	else if (len < (ssize_t)sizeof *entry) /* the provider must close what the guard evicts */
		return (is_guarded && tcp_guard_evict(&rail->guard)) || len > 0;
	else if (event == FI_CONNREQ)
		handle_request(rail, entry, (size_t)len - sizeof *entry);
	else
		handle_link_event(event, entry, (size_t)len - sizeof *entry);
	return true;
}

/* Ask before any call on the event queue, since the provider accepts connections inside it. */
static bool may_accept(struct msg_rail *rail)
{
	if (tcp_guard_is_paused(&rail->guard))
		return false;
	if (tcp_guard_admit(&rail->guard))
		return true;
	tcp_guard_pause(&rail->guard);
	return false;
}

/* Makes no system call while the queue is empty. */
static bool has_link_events(struct msg_rail *rail)
{
	struct fabric *fabric = &rail->base;
	return fabric->link_eq && !progress_may_wait(fabric, &fabric->link_eq->fid);
}

static bool read_next_event(struct msg_rail *rail)
{
	if (has_link_events(rail))
		return read_event(rail, rail->base.link_eq);
	return may_accept(rail) && read_event(rail, rail->base.eq);
}

NOINLINE static bool read_events(struct msg_rail *rail)
{
	int count = 0;
	/* An event may run FABRT_EVENT_PEER_UP's callbacks, so the time slice applies. */
	while (read_next_event(rail))
		if (++count == MAX_EVENTS_PER_TURN || !loop_has_time(rail->base.loop))
			break;
	rail->eq_due = count > 0 ? 0 : rail->base.loop->now + EQ_READ_INTERVAL;
	rail->eq_armed = false;
	return count > 0;
}

static bool read_link_events(struct msg_rail *rail)
{
	return has_link_events(rail) && read_events(rail);
}

static void explain_breaks(struct fabric *fabric)
{
	read_link_events(msg_rail_of(&fabric->rail));
}

/* Reads events even if no fd is free. That lets the guard evict, and lets the provider close the
 * connections that have ended, which frees fds. */
static void on_guard_timer(struct tcp_guard *guard)
{
	struct msg_rail *rail = container_of(guard, struct msg_rail, guard);
	int count = 0;
	do
		tcp_guard_admit(guard);
	while (read_event(rail, rail->base.eq) && ++count < MAX_EVENTS_PER_TURN);
	rail->eq_due = 0;
}

static void on_eq_ready(struct watch *watch, short events)
{
	(void)events;
	container_of(watch, struct msg_rail, eq_watch)->eq_due = 0;
}

FAST_PATH static bool poll_rail(struct poller *poller)
{
	struct msg_rail *rail = container_of(poller, struct msg_rail, base.poller);
	bool had_events = rail->base.loop->now >= rail->eq_due && read_events(rail);
	return progress_poll(&rail->base, had_events) || read_link_events(rail);
}

FAST_PATH static bool arm_rail(struct poller *poller)
{
	struct msg_rail *rail = container_of(poller, struct msg_rail, base.poller);
	if (rail->eq_due != 0 && !rail->eq_armed && !rail->base.caps.is_polled &&
	    may_accept(rail)) {
		errno = 0; /* see read_event */
		rail->eq_armed = progress_may_wait(&rail->base, &rail->base.eq->fid);
		tcp_guard_track(&rail->guard);
		rail->eq_due = rail->eq_armed ? rail->base.loop->now + ARMED_EQ_READ_INTERVAL : 0;
	}
	if (has_link_events(rail))
		rail->eq_due = 0;
	return rail->eq_due != 0 && progress_arm(&rail->base);
}

/* ---- The rail ---- */

static int open_listener(struct fabric *fabric, struct fi_info *info)
{
	struct msg_rail *rail = msg_rail_of(&fabric->rail);
	int fd_guess = fabric_next_fd(fabric);
	int rc = fi_passive_ep(fabric->fabric, info, &rail->listener, NULL);
	if (rc < 0)
		rail->listener = NULL;
	if (rc == 0)
		rc = fi_pep_bind(rail->listener, &fabric->eq->fid, 0);
	if (rc == 0)
		rc = fi_listen(rail->listener);
	rc = rc < 0 ? fabric_fail(rc, "listen for links")
		    : fabric_read_name(fabric, &rail->listener->fid);
	if (rc == 0 && fabric->provider->uses_sockets)
		rc = tcp_guard_start(&rail->guard, fabric->caps.is_polled ? NULL : &rail->eq_watch,
				     fd_guess, provider_min_request_size(fabric->provider));
	if (rc < 0)
		CLOSE_IF_OPEN(rail->listener);
	return rc;
}

static int listen_on(struct rail *rail, uint16_t port)
{
	return fabric_listen(fabric_of(rail), port, open_listener);
}

static void close_rail(struct rail *base)
{
	struct msg_rail *rail = msg_rail_of(base);
	progress_stop(&rail->base);
	for (unsigned left = tcp_guard_stop(&rail->guard); left > 0; left--)
		read_events(rail);
	loop_unwatch(rail->base.loop, &rail->eq_watch);
	CLOSE_IF_OPEN(rail->listener);
	fabric_close(&rail->base);
	heap_free(rail);
}

/* A polled rail polls its event queue too. */
static int open_eq(struct msg_rail *rail)
{
	struct fabric *fabric = &rail->base;
	bool is_polled = fabric->caps.is_polled;
	struct fi_eq_attr attr = {.wait_obj = is_polled ? FI_WAIT_NONE : FI_WAIT_FD};
	rail->eq_watch.ready = on_eq_ready;
	int rc = fi_eq_open(fabric->fabric, &attr, &fabric->eq, NULL);
	if (rc == 0)
		return is_polled ? 0 : progress_watch(fabric, &fabric->eq->fid, &rail->eq_watch);
	fabric->eq = NULL;
	return fabric_fail(rc, "open an event queue");
}

static const struct rail_ops in_place_ops = {
	.close = close_rail,
	.listen = listen_on,
	.register_host = memory_register_host,
	.deregister = memory_deregister,
	.new_link = new_link,
	.start = start_link,
	.close_link = progress_close_link,
	.receive = post_receive_in_place,
	.send = post_send_in_place,
	.post_rma = tcp_faults_post_rma,
	.is_mapped = tcp_faults_is_mapped,
	.progress = count_bytes,
};

static const struct rail_ops packet_ops = {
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
	.expect_frames = expect_frames,
	.post_rma = post_rma,
};

static const struct endpoint_ops endpoint_ops = {
	.shut = shut_link,
	.release = release_link,
	.explain_breaks = explain_breaks,
	.fill_packet = fill_packet,
	.handle_packet = handle_packet,
};

int connected_rail_open(struct loop *loop, const struct query *query, const struct fi_info *info,
			struct rail **opened)
{
	struct msg_rail *rail = heap_alloc_zeroed(sizeof *rail);
	if (!rail)
		return fail(-ENOMEM, "no memory for a rail");
	struct fabric *fabric = &rail->base;
	fabric->rail.ops = query->provider->sends_in_place ? &in_place_ops : &packet_ops;
	fabric->endpoint_ops = &endpoint_ops;
	tcp_guard_init(&rail->guard, loop, &fabric->rail, false, on_guard_timer);
	size_t max_size = info->ep_attr->max_msg_size;
	int rc = fabric_open(fabric, loop, query, info);
	if (rc == 0)
		rc = fabric_set_limits(fabric, max_size, max_size);
	if (rc == 0 && query->provider->uses_sockets)
		rc = tcp_faults_open(fabric);
	if (rc == 0)
		rc = open_eq(rail);
	if (rc == 0)
		rc = progress_start(fabric, poll_rail, arm_rail);
	if (rc < 0)
		close_rail(&fabric->rail);
	else
		*opened = &fabric->rail;
	return rc;
}
