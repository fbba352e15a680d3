#include "rail/fabric/fabric.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>

#include "rail/fabric/memory.h"
#include "rail/fabric/packets.h"
#include "rail/fabric/tcp_sockets.h"
#include "runtime/error.h"
#include "wire/datagram.h"
#include "wire/frame.h"

enum {
	/* Each connected link posts its own receives, and a rail may have thousands of links. */
	MAX_CQ_SIZE = 1 << 17,
	MIN_CQ_SIZE = 256,
};

int fabric_set_limits(struct fabric *fabric, size_t max_send, size_t max_rma)
{
	struct rail_caps *caps = &fabric->caps;
	size_t prefix = fabric->provider->connectionless ? DATAGRAM_PREFIX_SIZE : 0;
	if (max_send < prefix + FRAME_SMALL)
		return fail(-ENOTSUP, "provider %s sends at most %zu bytes, and a frame needs %zu",
			    fabric->info->fabric_attr->prov_name, max_send, prefix + FRAME_SMALL);
	caps->max_frame = min_u64(caps->max_frame, (max_send - prefix) / 8 * 8);
	caps->max_piece = min_u64(caps->max_piece, max_rma);
	size_t split_at = fabric->provider->max_send;
	fabric->packets.size = split_at ? split_at : prefix + caps->max_frame;
	return 0;
}

static void set_queue_sizes(struct fabric *fabric)
{
	struct fi_info *info = fabric->info;
	size_t tx_size = provider_variable(fabric->provider->tx_size_variable);
	if (tx_size > 0)
		info->tx_attr->size = min_u64(info->tx_attr->size, tx_size);
}

static void set_caps(struct fabric *fabric, const struct query *query)
{
	const struct provider *provider = fabric->provider;
	struct rail_caps *caps = &fabric->caps;
	*caps = provider->caps;
	if (!query->wants_rma)
		caps->max_piece = 0;
	/* RMA gets 3/4 of a link's own transmit queue, and leaves the rest to frames. On a shared
	 * endpoint it gets half, to leave room for other peers too. */
	size_t share = fabric->info->tx_attr->size * 3 / (provider->connectionless ? 6 : 4);
	if (!provider->queues_are_elastic)
		caps->max_posts_in_flight = min_u64(caps->max_posts_in_flight, max_u64(share, 1));
	/* The flags of fi_writemsg replace the endpoint's default flags. */
	bool confirms = caps->delivery == CONFIRMED_BY_COMPLETION;
	fabric->write_flags =
		FI_COMPLETION | (confirms ? FI_DELIVERY_COMPLETE : FI_TRANSMIT_COMPLETE);
	if (fi_version() >= provider->high_pps_from)
		fabric->high_pps_flag = provider->high_pps_flag;
}

static int open_cq_of_size(struct fabric *fabric, size_t size)
{
	struct fi_cq_attr attr = {.size = size, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
	int rc = fabric->provider->wait_fd_stays_ready
			 ? -FI_ENOSYS
			 : fi_cq_open(fabric->domain, &attr, &fabric->cq, NULL);
	fabric->caps.is_polled = rc != 0;
	if (rc == -FI_ENOSYS || rc == -FI_EINVAL || rc == -FI_EOPNOTSUPP) {
		attr = (struct fi_cq_attr){.size = size, .format = FI_CQ_FORMAT_MSG};
		rc = fi_cq_open(fabric->domain, &attr, &fabric->cq, NULL);
	}
	fabric->cq_size = size ? size : SIZE_MAX;
	return rc;
}

/* libfabric does not report the maximum size, so halve the size until the queue opens. */
static int open_cq(struct fabric *fabric)
{
	const struct fi_info *info = fabric->info;
	if (fabric->provider->queues_are_elastic)
		return open_cq_of_size(fabric, 0);
	size_t size = fabric->provider->connectionless
			      ? min_u64(info->tx_attr->size, MAX_CQ_SIZE) + SHARED_RECEIVES
			      : MAX_CQ_SIZE;
	int rc;
	while ((rc = open_cq_of_size(fabric, size)) < 0 && size / 2 >= MIN_CQ_SIZE)
		size /= 2;
	return rc;
}

/* A libfabric call that fails may leave its result pointing to freed memory. */
int fabric_open_cq(struct fabric *fabric)
{
	int rc = open_cq(fabric);
	if (rc < 0)
		fabric->cq = NULL;
	return rc < 0 ? fabric_fail(rc, "open a completion queue") : 0;
}

static int open_domain(struct fabric *fabric)
{
	errno = 0; /* see fabric_fail */
	int rc = fi_fabric(fabric->info->fabric_attr, &fabric->fabric, NULL);
	if (rc < 0)
		fabric->fabric = NULL;
	else if ((rc = fi_domain(fabric->fabric, fabric->info, &fabric->domain, NULL)) < 0)
		fabric->domain = NULL;
	return rc < 0 ? fabric_fail(rc, "open a domain") : fabric_open_cq(fabric);
}

int fabric_open(struct fabric *fabric, struct loop *loop, const struct query *query,
		const struct fi_info *info)
{
	fabric->loop = loop;
	fabric->provider = query->provider;
	fabric->rail.caps = &fabric->caps;
	list_init(&fabric->registrations);
	list_init(&fabric->poller.node);
	list_init(&fabric->broken);
	list_init(&fabric->closing);
	list_init(&fabric->closed);
	packets_init(fabric);
	fabric->info = fi_dupinfo(info);
	if (!fabric->info)
		return fail(-ENOMEM, "no memory for a rail");
	set_queue_sizes(fabric);
	set_caps(fabric, query);
	int rc = open_domain(fabric);
	if (rc == 0)
		memory_prepare(fabric, query);
	return rc;
}

void fabric_close(struct fabric *fabric)
{
	packets_destroy(fabric);
	CLOSE_IF_OPEN(fabric->trailer_mr);
	CLOSE_IF_OPEN(fabric->cq);
	CLOSE_IF_OPEN(fabric->domain);
	CLOSE_IF_OPEN(fabric->eq);
	CLOSE_IF_OPEN(fabric->fabric);
	fi_freeinfo(fabric->info);
}

int fabric_next_fd(const struct fabric *fabric)
{
	return fabric->provider->uses_sockets ? lowest_free_fd(fabric->cq_watch.fd) : -1;
}

int fabric_read_name(struct fabric *fabric, struct fid *endpoint)
{
	struct rail_name name = {0};
	size_t len = sizeof name.bytes;
	int rc = fi_getname(endpoint, name.bytes, &len);
	if (rc < 0)
		return fabric_fail(rc, "report a rail's address");
	name.len = (uint8_t)len;
	fabric->rail.name = name;
	return 0;
}

int fabric_check_name(const struct fabric *fabric, const struct rail_name *name)
{
	const struct fi_info *info = fabric->info;
	bool fits = name->len == fabric->rail.name.len;
	if (info->addr_format == FI_ADDR_STR)
		fits = memchr(name->bytes, '\0', name->len) != NULL;
	else if (!fabric->provider->connectionless || info_uses_ip(info))
		fits = info->src_addr && name->len == info->src_addrlen &&
		       memcmp(name->bytes, info->src_addr, sizeof(sa_family_t)) == 0;
	return fits ? 0
		    : fail(-EAFNOSUPPORT, "the peer's rails use a different address family: "
					  "compare the nics settings of both sides");
}

int fabric_listen(struct fabric *fabric, uint16_t port,
		  int (*open_endpoint)(struct fabric *fabric, struct fi_info *info))
{
	struct fi_info *info = fi_dupinfo(fabric->info);
	if (!info)
		return fail(-ENOMEM, "no memory to listen for links");
	if (info_uses_ip(info) && info->src_addr) {
		union ip at = ip_from_bytes(info->src_addr, info->src_addrlen);
		ip_set_port(&at, port);
		memcpy(info->src_addr, &at, min_u64(info->src_addrlen, sizeof at));
	}
	errno = 0; /* see fabric_fail */
	int rc = open_endpoint(fabric, info);
	fi_freeinfo(info);
	if (rc < 0)
		fabric->rail.name.len = 0;
	else
		memory_check_endpoint(fabric);
	return rc < 0 && port ? fail(rc, "%s, on rail_port", error_text()) : rc;
}
