#include "endpoint.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>
#include <string.h>

#include "av.h"
#include "cm.h"
#include "connection.h"
#include "cq.h"
#include "eq.h"

/* Options that the oldest supported headers lack. */
enum {
	OPT_MAX_MSG_SIZE = 12,
	OPT_MAX_RMA_SIZE = 14,
	OPT_EFA_EMULATED_READ = -(0xefa << 16) + 1,
	OPT_EFA_EMULATED_WRITE,
};

enum {
	MAX_NAME_SIZE = 32,
};

int give_name(void *to, size_t *room, const void *name, size_t size)
{
	bool fits = *room >= size;
	if (fits)
		memcpy(to, name, size);
	*room = size;
	return fits ? 0 : -FI_ETOOSMALL;
}

int give_option(const struct fabric *fabric, int level, int name, void *value, size_t *size)
{
	const struct profile *profile = fabric->profile;
	if (level != FI_OPT_ENDPOINT)
		return -FI_ENOPROTOOPT;
	if (name == FI_OPT_CM_DATA_SIZE && profile_is_connected(profile))
		return give_name(value, size, &(size_t){CM_DATA_SIZE}, sizeof(size_t));
	if (!profile->has_efa_options)
		return -FI_ENOPROTOOPT;
	switch (name) {
	case OPT_MAX_MSG_SIZE:
		return give_name(value, size, &profile->max_send, sizeof(size_t));
	case OPT_MAX_RMA_SIZE:
		return give_name(value, size, &profile->max_rma, sizeof(size_t));
	case OPT_EFA_EMULATED_READ:
	case OPT_EFA_EMULATED_WRITE:
		return give_name(value, size, &fabric->knobs.emulated_rma, sizeof(bool));
	default:
		return -FI_ENOPROTOOPT;
	}
}

static bool is_p2p_option(const struct endpoint *endpoint, int level, int name)
{
	return level == FI_OPT_ENDPOINT && name == FI_OPT_FI_HMEM_P2P &&
	       endpoint->domain->has_hmem && endpoint->domain->profile->has_efa_options;
}

static int get_option(struct fid *fid, int level, int name, void *value, size_t *size)
{
	const struct endpoint *endpoint = endpoint_of(fid);
	if (is_p2p_option(endpoint, level, name))
		return give_name(value, size, &endpoint->p2p, sizeof endpoint->p2p);
	return give_option(endpoint->domain->fabric, level, name, value, size);
}

static int set_option(struct fid *fid, int level, int name, const void *value, size_t size)
{
	struct endpoint *endpoint = endpoint_of(fid);
	if (!is_p2p_option(endpoint, level, name))
		return -FI_ENOSYS;
	if (endpoint->enabled)
		violation("FI_OPT_FI_HMEM_P2P is set on an endpoint that is enabled already");
	if (size != sizeof endpoint->p2p || *(const unsigned *)value > FI_HMEM_P2P_DISABLED)
		return -FI_EINVAL;
	if (*(const int *)value == FI_HMEM_P2P_REQUIRED && endpoint->domain->knobs->lacks_p2p)
		return -FI_EOPNOTSUPP;
	endpoint->p2p = *(const int *)value;
	return 0;
}

static int get_name(struct fid *fid, void *to, size_t *room)
{
	const struct endpoint *endpoint = endpoint_of(fid);
	uint8_t name[MAX_NAME_SIZE] = {0};
	if (!endpoint->enabled)
		return -FI_EOPBADSTATE;
	memcpy(name, &endpoint->address, sizeof endpoint->address);
	return give_name(to, room, name, endpoint->domain->profile->address_size);
}

static void accept_connections(struct watch *listener)
{
	struct endpoint *endpoint = container_of(listener, struct endpoint, listener);
	for (int fd; listener->ready && (fd = loopback_accept(listener->fd)) >= 0;)
		connection_open(endpoint, fd, FI_ADDR_NOTAVAIL);
	listener->ready = false;
}

/* Each process has its own loopback address. So a post to a dead process cannot reach the next
 * process that gets the port. A process id has at most 22 bits. */
static int start_listening(struct endpoint *endpoint)
{
	static atomic_uint serial;
	endpoint->address = (struct address){
		.host = htonl(0x7f400000 + (uint32_t)getpid()),
		.serial = (uint16_t)++serial,
	};
	union ip ip = address_ip(endpoint->address);
	int fd = loopback_listen(&ip);
	if (fd < 0)
		return fd;
	endpoint->address.port = ip_port(&ip);
	watch_start(&endpoint->listener, &endpoint->cq->poller, fd, accept_connections);
	return 0;
}

static int enable(struct endpoint *endpoint)
{
	int rc;
	if (!endpoint->cq)
		return -FI_ENOCQ;
	if (profile_is_connected(endpoint->domain->profile))
		rc = endpoint->eq ? 0 : -FI_ENOEQ;
	else
		rc = endpoint->av ? start_listening(endpoint) : -FI_ENOAV;
	endpoint->enabled = rc == 0;
	return rc;
}

static int control_endpoint(struct fid *fid, int command, void *argument)
{
	(void)argument;
	if (command != FI_ENABLE)
		return -FI_ENOSYS;
	return endpoint_of(fid)->enabled ? 0 : enable(endpoint_of(fid));
}

/* One queue serves both directions. */
static int bind_cq(struct endpoint *endpoint, struct cq *cq)
{
	if (cq->domain != endpoint->domain)
		return -FI_EINVAL;
	if (endpoint->cq)
		return endpoint->cq == cq ? 0 : -FI_ENOSYS;
	endpoint->cq = cq;
	if (cq->credits < endpoint->cq_credits)
		endpoint->cq_credits = 0;
	cq->credits -= endpoint->cq_credits;
	cq->users++;
	return 0;
}

static int bind_endpoint(struct fid *fid, struct fid *to, uint64_t flags)
{
	(void)flags;
	struct endpoint *endpoint = endpoint_of(fid);
	if (endpoint->enabled)
		return -FI_EOPBADSTATE;
	if (to->fclass == FI_CLASS_CQ)
		return bind_cq(endpoint, cq_of(to));
	if (to->fclass == FI_CLASS_AV && !endpoint->av && av_of(to)->domain == endpoint->domain) {
		endpoint->av = av_of(to);
		endpoint->av->users++;
		return 0;
	}
	if (to->fclass == FI_CLASS_EQ && !endpoint->eq) {
		endpoint->eq = eq_of(to);
		endpoint->eq->users++;
		return 0;
	}
	return -FI_EINVAL;
}

static void stop_traffic(struct endpoint *endpoint)
{
	list_each (node, &endpoint->connections)
		connection_close(connection_of(node));
	if (endpoint->listener.poller)
		watch_close(&endpoint->listener);
	cm_abandon(endpoint);
	endpoint->domain->nic->held -= endpoint->tx.held_count;
	posts_drop(&endpoint->tx.held);
	posts_drop(&endpoint->rx.held);
	posts_drop(&endpoint->receives);
}

static int close_endpoint(struct fid *fid)
{
	struct endpoint *endpoint = endpoint_of(fid);
	if (endpoint->regions)
		return -FI_EBUSY;
	stop_traffic(endpoint);
	if (endpoint->cq) {
		cq_outlive(endpoint->cq, endpoint);
		endpoint->cq->credits += endpoint->cq_credits;
		endpoint->cq->users--;
	}
	if (endpoint->av)
		endpoint->av->users--;
	if (endpoint->eq)
		eq_unbind(endpoint->eq, fid);
	list_remove(&endpoint->node);
	endpoint->domain->users--;
	free(endpoint);
	return 0;
}

OPS(fi_ops, fid_ops, .close = close_endpoint, .bind = bind_endpoint, .control = control_endpoint);
OPS(fi_ops_ep, endpoint_ops, .getopt = get_option, .setopt = set_option);
OPS(fi_ops_cm, connectionless_ops, .getname = get_name);
OPS(fi_ops_cm, connected_ops, .connect = cm_connect, .accept = cm_accept);
OPS(fi_ops_tagged, tagged_ops, .send = NULL);
OPS(fi_ops_atomic, atomic_ops, .write = NULL);

int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **made, void *context)
{
	struct domain *domain = domain_of(&fid->fid);
	const struct profile *profile = domain->profile;
	if (info->ep_attr->type != profile->endpoint ||
	    info->tx_attr->size > domain->knobs->queue ||
	    info->rx_attr->size > domain->knobs->queue)
		return -FI_EINVAL;
	if (profile_is_connected(profile) && !info->handle && !info->dest_addr)
		violation(
			"an endpoint that is to connect has no dest_addr, which 1.17 resolves now");
	struct endpoint *endpoint = allocate(sizeof *endpoint);
	*endpoint = (struct endpoint){
		.fid = {.fid = {FI_CLASS_EP, context, &fid_ops},
			.ops = &endpoint_ops,
			.cm = profile_is_connected(profile) ? &connected_ops : &connectionless_ops,
			.msg = message_calls,
			.rma = rma_calls,
			.tagged = &tagged_ops,
			.atomic = &atomic_ops},
		.domain = domain,
		.caps = info->caps,
		.inline_size = info->tx_attr->inject_size,
		.tx.size = info->tx_attr->size,
		.rx.size = info->rx_attr->size,
		.p2p = domain->knobs->lacks_p2p ? FI_HMEM_P2P_DISABLED : FI_HMEM_P2P_PREFERRED,
		.order = profile->order | (profile->order_if_asked & info->tx_attr->msg_order),
	};
	if (profile->has_verbs_cq && fi_version() < FI_VERSION(1, 19) &&
	    info->ep_attr->rx_ctx_cnt <= 1)
		endpoint->cq_credits = endpoint->rx.size;
	domain->nic->queue_slots = endpoint->tx.size + endpoint->rx.size;
	list_init(&endpoint->tx.held);
	list_init(&endpoint->rx.held);
	list_init(&endpoint->receives);
	list_init(&endpoint->connections);
	if (info->handle && info->handle->fclass == FI_CLASS_CONNREQ)
		listener_hand_over(info->handle, endpoint);
	list_append(&domain->endpoints, &endpoint->node);
	domain->users++;
	*made = &endpoint->fid;
	return 0;
}
