/* Connected links: each has an endpoint, whose closing returns all that is posted on it. */
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>

#include "rail/fabric/events.h"
#include "rail/fabric/packets.h"
#include "rail/fabric/sockets.h"
#include "runtime/error.h"
#include "runtime/heap.h"

static int open_rail(struct fabric *fabric)
{
	size_t largest = fabric->info->ep_attr->max_msg_size;
	int rc = fabric_learn_limits(fabric, largest, largest);
	return rc < 0 ? rc : eq_open(fabric);
}

static void close_rail(struct fabric *fabric)
{
	/* The provider frees a connection that has made no request only when it sees it end. */
	for (unsigned left = tcp_guard_stop(&fabric->tcp_guard); left > 0; left--)
		eq_read(fabric);
	eq_stop(fabric);
	CLOSE_IF_OPEN(fabric->listener);
}

static int open_listener(struct fabric *fabric, struct fi_info *info)
{
	int rc = fi_passive_ep(fabric->fabric, info, &fabric->listener, NULL);
	if (rc < 0)
		fabric->listener = NULL;
	if (rc == 0)
		rc = fi_pep_bind(fabric->listener, &fabric->eq->fid, 0);
	if (rc == 0)
		rc = fi_listen(fabric->listener);
	return rc < 0 ? fabric_fail(rc, "listen for links") : 0;
}

static int listen_at(struct fabric *fabric, struct fi_info *info)
{
	int rc = open_listener(fabric, info);
	if (rc == 0)
		rc = fabric_read_name(fabric, &fabric->listener->fid);
	if (rc == 0 && fabric->provider->uses_sockets)
		rc = tcp_guard_start(&fabric->tcp_guard, &fabric->rail.name,
				     provider_min_request_size(fabric->provider));
	if (rc < 0)
		CLOSE_IF_OPEN(fabric->listener);
	return rc;
}

/* The kernel socket under a link, or -1. One whose connection has been reset is not found. */
static int socket_of(struct fabric_link *link)
{
	enum {
		GET_FD = FI_EXPORT_FID + 1
	}; /* FI_GET_FD, which headers before 2.2 lack */
	int fd = -1;
	if (fi_version() >= FI_VERSION(2, 2) && fi_control(&link->ep->fid, GET_FD, &fd) == 0)
		return fd;
	union ip local, remote;
	if (fi_getname(&link->ep->fid, &local, &(size_t){sizeof local}) < 0 ||
	    fi_getpeer(link->ep, &remote, &(size_t){sizeof remote}) < 0)
		return -1;
	return sockets_find_connection(&local, &remote);
}

static int open_endpoint(struct fabric_link *link, struct fi_info *info, bool *was_made)
{
	struct fabric *fabric = fabric_of(link->link.rail);
	/* verbs copies a small write with the CPU, even from a dmabuf that has no address. */
	if (fabric->caps.reaches_devices)
		info->tx_attr->inject_size = 0;
	struct fid_ep *ep;
	int rc = fi_endpoint(fabric->domain, info, &ep, link);
	if (rc < 0)
		return fabric_fail(rc, "open an endpoint");
	*was_made = true;
	link->ep = ep;
	rc = fi_ep_bind(ep, &fabric->cq->fid, FI_TRANSMIT | FI_RECV);
	if (rc == 0)
		rc = fi_ep_bind(ep, &fabric->eq->fid, 0);
	if (rc == 0)
		rc = fi_enable(ep);
	if (rc == 0)
		return 0;
	CLOSE_IF_OPEN(link->ep);
	return fabric_fail(rc, "open an endpoint");
}

/* The verbs of 1.17 resolves the destination here, and ignores the one given to fi_connect. */
static int open_endpoint_to(struct fabric_link *link, const struct rail_name *to)
{
	struct fi_info *info = fi_dupinfo(fabric_of(link->link.rail)->info);
	void *destination = malloc(to->len); /* fi_freeinfo frees it */
	int rc = info && destination ? 0 : fail(-ENOMEM, "no memory for a link");
	if (rc == 0) {
		free(info->dest_addr);
		info->dest_addr = memcpy(destination, to->bytes, to->len);
		info->dest_addrlen = to->len;
		rc = open_endpoint(link, info, &(bool){false});
	} else {
		free(destination);
	}
	fi_freeinfo(info);
	return rc;
}

/* Receives in place need the endpoint at once. */
static int make_link(struct fabric_link *link, struct conn_request *request)
{
	struct fabric *fabric = fabric_of(link->link.rail);
	link->own_queue.size =
		fabric->provider->queues_are_elastic ? SIZE_MAX : fabric->info->tx_attr->size;
	link->queue = &link->own_queue;
	link->may_batch = true;
	if (!request)
		return fabric->provider->sends_in_place
			       ? open_endpoint(link, fabric->info, &(bool){false})
			       : 0;
	struct connection_request *asked =
		container_of(request, struct connection_request, request.request);
	return open_endpoint(link, asked->info, &asked->has_endpoint);
}

/* They keep their room in the completion queue, of which a quarter is left to sends and moves. */
static int post_receives(struct fabric *fabric, struct fabric_link *link)
{
	size_t count = min_u64(OWN_RECEIVES, fabric->info->rx_attr->size);
	if (fabric->cq_claimed + count > fabric->cq_size - fabric->cq_size / 4)
		return fail(-EBUSY, "the rail's completion queue has no room for another link");
	link->receives = count;
	fabric->cq_claimed += count;
	return packets_post_receives(fabric, link, count);
}

static int start(struct fabric_link *link, const struct rail_name *to, const uint8_t *token,
		 size_t len)
{
	struct fabric *fabric = fabric_of(link->link.rail);
	int rc = link->ep ? 0 : open_endpoint_to(link, to);
	if (!link->ep)
		return rc;
	if (!fabric->provider->sends_in_place)
		rc = post_receives(fabric, link);
	if (rc == 0 && link->request && provider_min_request_size(fabric->provider) > 1)
		rc = tcp_guard_reset_lowat(socket_of(link));
	if (rc < 0)
		return rc;
	struct sockaddr_storage aligned = {0};
	if (!link->request)
		memcpy(&aligned, to->bytes, to->len);
	rc = link->request ? fi_accept(link->ep, token, len)
			   : fi_connect(link->ep, &aligned, token, len);
	fabric->eq_due = 0;
	return rc < 0 ? fabric_fail(rc, "start a link") : 0;
}

/* Has the provider run into the end of its socket, after which it holds no half-received read. */
static void end_reads(struct fabric *fabric, struct fabric_link *link)
{
	int fd = socket_of(link);
	if (fd >= 0)
		shutdown(fd, SHUT_RDWR);
	/* One pass may not reach every socket, so only several without headway show the end. */
	for (int idle = 0, backlog = -1; idle < 16; idle++) {
		fi_cq_read(fabric->cq, NULL, 0);
		int before = backlog;
		backlog = socket_backlog(fd);
		if (backlog != before)
			idle = 0;
	}
}

static bool shut(struct fabric_link *link)
{
	struct fabric *fabric = fabric_of(link->link.rail);
	if (link->reads > 0 && fi_version() < fabric->provider->closes_mid_read_from)
		end_reads(fabric, link);
	CLOSE_IF_OPEN(link->ep);
	return true;
}

static void release(struct fabric_link *link)
{
	fabric_of(link->link.rail)->cq_claimed -= link->own_queue.posts + link->receives;
	packets_reclaim(link);
	heap_free(link);
}

static size_t wrap(struct fabric_link *link, struct packet *packet, const void *rest, size_t len)
{
	(void)link;
	memcpy(packet->bytes, rest, len);
	packet->len = len;
	return len;
}

static void unwrap(struct fabric *fabric, struct fabric_link *link, const uint8_t *bytes,
		   size_t len)
{
	(void)fabric;
	packets_deliver(link, bytes, len, true);
}

const struct endpoint_ops connected_ops = {
	.open = open_rail,
	.close = close_rail,
	.listen = listen_at,
	.poll = eq_poll,
	.arm = eq_arm,
	.make_link = make_link,
	.start = start,
	.shut = shut,
	.release = release,
	.wrap = wrap,
	.unwrap = unwrap,
};
