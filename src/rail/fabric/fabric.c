#include "rail/fabric/fabric.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>

#include "rail/fabric/abi.h"
#include "rail/fabric/loopback.h"
#include "rail/fabric/memory.h"
#include "rail/fabric/packets.h"
#include "rail/fabric/tcp_sockets.h"
#include "runtime/error.h"
#include "wire/datagram.h"
#include "wire/frame.h"

enum {
	/* Each connected link posts its own receives, and a rail may have thousands of links. A
	 * driver adds one entry, and rounds up to a power of two. */
	MAX_CQ_SIZE = (1 << 17) - 1,
	MIN_CQ_SIZE = (1 << 8) - 1,
	/* If pinned memory limits the size, the queue takes one part in this many of it. */
	CQ_SHARE_OF_MEMORY = 16,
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
	size_t max_size = fabric->provider->max_queue_size;
	if (max_size > 0) {
		info->tx_attr->size = min_u64(info->tx_attr->size, max_size);
		info->rx_attr->size = min_u64(info->rx_attr->size, max_size);
	}
	size_t tx_size = provider_variable(fabric->provider->tx_size_variable);
	if (tx_size > 0)
		info->tx_attr->size = min_u64(info->tx_attr->size, tx_size);
}

/* Keeps the NIC's default service. Endpoints inherit the domain's key. */
static int set_vni(struct fabric *fabric)
{
	struct fi_info *info = fabric->info;
	uint64_t vni = fabric->loop->settings.vni;
	if (!vni || !fabric->provider->has_vni)
		return 0;
	const struct abi_cxi_nic_attr *nic = info->nic ? info->nic->prov_attr : NULL;
	if (!nic || !nic->default_service)
		return fail(-ENODEV, "vni is set, but %s has no CXI service for this process",
			    info->domain_attr->name);
	struct abi_cxi_auth_key *key = calloc(1, sizeof *key); /* fi_freeinfo frees it */
	if (!key)
		return fail(-ENOMEM, "no memory for a rail");
	key->service = nic->default_service;
	key->vni = (uint16_t)vni;
	free(info->domain_attr->auth_key);
	info->domain_attr->auth_key = (uint8_t *)key;
	info->domain_attr->auth_key_size = sizeof *key;
	return 0;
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

/* A libfabric call that fails may leave its result pointing to freed memory. */
static int open_cq(struct fabric *fabric, size_t size, enum fi_wait_obj wait_object)
{
	struct fi_cq_attr attr = {
		.size = size, .format = FI_CQ_FORMAT_MSG, .wait_obj = wait_object};
	int rc = fi_cq_open(fabric->domain, &attr, &fabric->cq, NULL);
	if (rc < 0)
		fabric->cq = NULL;
	return rc;
}

/* libfabric does not report the maximum size, so halve the size until a queue opens. The trials
 * have no wait object, whose fds verbs leaks when it fails. */
static int find_cq_size(struct fabric *fabric, size_t *size)
{
	*size = fabric->provider->connectionless
			? min_u64(fabric->info->tx_attr->size, MAX_CQ_SIZE) + SHARED_RECEIVES
			: MAX_CQ_SIZE;
	bool lacks_memory = false;
	int rc;
	for (; (rc = open_cq(fabric, *size, FI_WAIT_NONE)) < 0 && *size / 2 >= MIN_CQ_SIZE;
	     *size /= 2)
		lacks_memory = rc == -FI_ENOMEM;
	CLOSE_IF_OPEN(fabric->cq);
	if (lacks_memory)
		*size = max_u64(*size / CQ_SHARE_OF_MEMORY, MIN_CQ_SIZE);
	return rc;
}

/* Some providers accept FI_WAIT_FD, and then refuse to give the fd. */
static int open_cq_with_fd(struct fabric *fabric, size_t size)
{
	if (fabric->link_eq)
		return open_cq(fabric, size, FI_WAIT_NONE);
	int rc = fabric->provider->wait_fd_stays_ready ? -FI_ENOSYS
						       : open_cq(fabric, size, FI_WAIT_FD);
	if (rc < 0 || fi_control(&fabric->cq->fid, FI_GETWAIT, &(int){0}) == 0)
		return rc;
	CLOSE_IF_OPEN(fabric->cq);
	return -FI_ENOSYS;
}

int fabric_open_cq(struct fabric *fabric)
{
	size_t size = 0; /* the provider's default */
	int rc = fabric->provider->queues_are_elastic ? 0 : find_cq_size(fabric, &size);
	if (rc == 0)
		rc = open_cq_with_fd(fabric, size);
	fabric->caps.is_polled = rc != 0;
	if (rc == -FI_ENOSYS || rc == -FI_EINVAL || rc == -FI_EOPNOTSUPP)
		rc = open_cq(fabric, size, FI_WAIT_NONE);
	fabric->cq_size = size ? size : SIZE_MAX;
	return rc < 0 ? fabric_fail(rc, "open a completion queue") : 0;
}

static int open_link_eq(struct fabric *fabric)
{
	uint32_t from = fabric->provider->eq_signals_data_from;
	if (!from || fi_version() < from)
		return 0;
	struct fi_eq_attr attr = {.wait_obj = FI_WAIT_FD};
	int rc = fi_eq_open(fabric->fabric, &attr, &fabric->link_eq, NULL);
	if (rc < 0)
		fabric->link_eq = NULL;
	return rc < 0 ? fabric_fail(rc, "open an event queue") : 0;
}

static int open_domain(struct fabric *fabric)
{
	errno = 0; /* see fabric_fail */
	int rc = fi_fabric(fabric->info->fabric_attr, &fabric->fabric, NULL);
	if (rc < 0)
		fabric->fabric = NULL;
	else if ((rc = fi_domain(fabric->fabric, fabric->info, &fabric->domain, NULL)) < 0)
		fabric->domain = NULL;
	if (rc < 0)
		return fabric_fail(rc, "open a domain");
	rc = open_link_eq(fabric);
	return rc < 0 ? rc : fabric_open_cq(fabric);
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
	int rc = set_vni(fabric);
	if (rc == 0)
		rc = open_domain(fabric);
	if (rc == 0)
		memory_prepare(fabric, query);
	return rc;
}

void fabric_close(struct fabric *fabric)
{
	loopback_close(fabric);
	packets_destroy(fabric);
	CLOSE_IF_OPEN(fabric->trailer_mr);
	CLOSE_IF_OPEN(fabric->cq);
	CLOSE_IF_OPEN(fabric->domain);
	CLOSE_IF_OPEN(fabric->eq);
	CLOSE_IF_OPEN(fabric->link_eq);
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
	/* rxm calls fi_getinfo, in which verbs binds the address, and that call hides the cause. */
	if (rc == -ENODATA && port && fabric->provider->uses_rdma_cm)
		rc = fail(-EADDRINUSE, "libfabric cannot bind to port %u", port);
	if (rc < 0)
		fabric->rail.name.len = 0;
	else
		memory_check_endpoint(fabric);
	return rc < 0 && port ? fail(rc, "%s, on rail_port", error_text()) : rc;
}
