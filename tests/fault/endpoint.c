#include "endpoint.h"

#include <arpa/inet.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "harness.h"
#include "sockets.h"
#include "wire/datagram.h"
#include "wire/frame.h"

enum {
	RECEIVES = 32,
	RECEIVE_SIZE = DATAGRAM_PREFIX_SIZE + FRAME_SMALL,
	MAX_EVENT_DATA = 256,
};

struct endpoint {
	struct fid_domain *domain;
	struct fid_ep *ep;
	struct fid_cq *sends, *arrivals;
	struct fid_eq *eq;
	struct fid_av *av;
	fi_addr_t to;
	void *receives_descriptor;
	uint8_t receives[RECEIVES][RECEIVE_SIZE];
};

static void free_info(void *info)
{
	fi_freeinfo(info);
}

static void close_fid(void *fid)
{
	assert_ok(fi_close(fid));
}

static struct sockaddr_in rail_sockaddr(int port)
{
	struct sockaddr_in address = loopback_sockaddr(port);

	address.sin_addr.s_addr = inet_addr(rail_host());
	return address;
}

/* If `port` is not 0, the endpoint will connect to it. Older verbs must know that in advance. */
static struct fi_info *provider_info(int port)
{
	/* The version chooses the sizes of structs, so it must suit the headers and the library. */
	uint32_t version =
		(uint32_t)min_u64(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), fi_version());
	struct fi_info *hints = fi_allocinfo();
	struct fi_info *info;

	if (!hints)
		fail_at(SOURCE_LINE(hints), "no memory");
	defer(free_info, hints);
	hints->caps = FI_MSG | (rails_have_rma() ? FI_RMA : 0);
	hints->addr_format = FI_SOCKADDR_IN;
	hints->ep_attr->type = rails_are_connectionless() ? FI_EP_RDM : FI_EP_MSG;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->control_progress = FI_PROGRESS_MANUAL;
	hints->fabric_attr->prov_name = strdup(rails_are_rdma() ? "verbs" : "tcp");
	if (rails_are_rdma()) {
		hints->mode = FI_RX_CQ_DATA;
		hints->domain_attr->mr_mode =
			FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	}
	if (rails_are_rdma() && port != 0)
		assert_ok(fi_getinfo(version, rail_host(), text_new("%d", port), 0, hints, &info));
	else
		assert_ok(fi_getinfo(version, rail_host(), NULL, FI_SOURCE, hints, &info));
	defer(free_info, info);
	return info;
}

const char *endpoint_provider(void)
{
	return provider_info(0)->fabric_attr->prov_name;
}

static struct fid_cq *open_cq(struct fid_domain *domain)
{
	struct fi_cq_attr attr = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
	struct fid_cq *cq;

	assert_ok(fi_cq_open(domain, &attr, &cq, NULL));
	defer(close_fid, cq);
	return cq;
}

static struct fid_domain *open_domain(struct endpoint *endpoint, struct fi_info *info)
{
	struct fi_eq_attr eq_attr = {.wait_obj = FI_WAIT_FD};
	struct fid_fabric *fabric;
	struct fid_domain *domain;

	assert_ok(fi_fabric(info->fabric_attr, &fabric, NULL));
	defer(close_fid, fabric);
	if (!rails_are_connectionless()) {
		assert_ok(fi_eq_open(fabric, &eq_attr, &endpoint->eq, NULL));
		defer(close_fid, endpoint->eq);
	}
	assert_ok(fi_domain(fabric, info, &domain, NULL));
	defer(close_fid, domain);
	if (rails_are_connectionless()) {
		assert_ok(fi_av_open(domain, &(struct fi_av_attr){0}, &endpoint->av, NULL));
		defer(close_fid, endpoint->av);
	}
	endpoint->sends = open_cq(domain);
	endpoint->arrivals = open_cq(domain);
	return domain;
}

/* Returns NULL if the provider needs no MR for local memory. */
static struct fid_mr *register_buffer(struct endpoint *endpoint, const void *data, size_t len,
				      uint64_t access)
{
	struct fid_mr *mr = NULL;

	if (rails_are_rdma() && len > 0)
		assert_ok(fi_mr_reg(endpoint->domain, data, len, access, 0, 0, 0, &mr, NULL));
	return mr;
}

static ssize_t post_receive(struct endpoint *endpoint, void *to)
{
	return fi_recv(endpoint->ep, to, RECEIVE_SIZE, endpoint->receives_descriptor,
		       FI_ADDR_UNSPEC, to);
}

static struct endpoint *endpoint_new(int port)
{
	struct endpoint *endpoint = buffer_new(sizeof(*endpoint));
	struct fi_info *info = provider_info(port);
	struct fid_mr *mr;

	endpoint->domain = open_domain(endpoint, info);
	mr = register_buffer(endpoint, endpoint->receives, sizeof(endpoint->receives), FI_RECV);
	if (mr) {
		defer(close_fid, mr);
		endpoint->receives_descriptor = fi_mr_desc(mr);
	}
	assert_ok(fi_endpoint(endpoint->domain, info, &endpoint->ep, NULL));
	defer(close_fid, endpoint->ep);
	assert_ok(fi_ep_bind(endpoint->ep, &endpoint->sends->fid, FI_TRANSMIT));
	assert_ok(fi_ep_bind(endpoint->ep, &endpoint->arrivals->fid, FI_RECV));
	assert_ok(fi_ep_bind(endpoint->ep, endpoint->av ? &endpoint->av->fid : &endpoint->eq->fid,
			     0));
	assert_ok(fi_enable(endpoint->ep));
	for (size_t i = 0; i < RECEIVES; i++)
		assert_ok((int)post_receive(endpoint, endpoint->receives[i]));
	return endpoint;
}

static bool await_connected(struct endpoint *endpoint)
{
	uint64_t entry[(sizeof(struct fi_eq_cm_entry) + MAX_EVENT_DATA) / sizeof(uint64_t)];
	uint32_t event = 0;
	ssize_t rc;

	/* 1.17 takes a stale EAGAIN for the result of reading a socket that has ended. */
	turn_until((errno = 0, rc = fi_eq_read(endpoint->eq, &event, entry, sizeof(entry), 0)) !=
		   -FI_EAGAIN);
	if (rc == -FI_EAVAIL) {
		struct fi_eq_err_entry error = {.err_data = entry, .err_data_size = sizeof(entry)};

		fi_eq_readerr(endpoint->eq, &error, 0);
	}
	return rc > 0 && event == FI_CONNECTED;
}

struct endpoint *endpoint_connect(int port, const void *data, size_t len)
{
	struct sockaddr_in address = rail_sockaddr(port);
	struct endpoint *endpoint = endpoint_new(port);

	assert_ok(fi_connect(endpoint->ep, &address, data, len));
	return await_connected(endpoint) ? endpoint : NULL;
}

struct endpoint *endpoint_connectionless(int port)
{
	struct sockaddr_in address = rail_sockaddr(port);
	struct endpoint *endpoint = endpoint_new(0);

	assert_equal(fi_av_insert(endpoint->av, &address, 1, &endpoint->to, 0, NULL), 1);
	return endpoint;
}

struct rail_name endpoint_name(struct endpoint *endpoint)
{
	struct rail_name name = {0};
	size_t len = sizeof(name.bytes);

	assert_ok(fi_getname(&endpoint->ep->fid, name.bytes, &len));
	name.len = (uint8_t)len;
	return name;
}

static bool has_send_ended(struct endpoint *endpoint)
{
	struct fi_cq_msg_entry entry;
	struct fi_cq_err_entry errors[2] = {0}; /* A later libfabric has a larger struct. */
	ssize_t rc = fi_cq_read(endpoint->sends, &entry, 1);

	return rc == 1 || (rc == -FI_EAVAIL && fi_cq_readerr(endpoint->sends, errors, 0) > 0);
}

/* A connectionless endpoint refuses sends while it connects. Reading a completion queue drives the
 * connect. */
static ssize_t try_to_send(struct endpoint *endpoint, const void *data, size_t len,
			   struct fid_mr *mr)
{
	ssize_t rc = fi_send(endpoint->ep, data, len, mr ? fi_mr_desc(mr) : NULL, endpoint->to,
			     endpoint);

	if (rc == -FI_EAGAIN)
		has_send_ended(endpoint);
	return rc;
}

void endpoint_send(struct endpoint *endpoint, const void *data, size_t len)
{
	struct fid_mr *mr = register_buffer(endpoint, data, len, FI_SEND);
	ssize_t rc;

	turn_until((rc = try_to_send(endpoint, data, len, mr)) != -FI_EAGAIN || !endpoint->av);
	if (rc == 0)
		turn_until(has_send_ended(endpoint));
	if (mr)
		close_fid(mr);
}

void endpoint_poll(struct endpoint *endpoint,
		   void (*take)(void *arg, const uint8_t *message, size_t len), void *arg)
{
	struct fi_cq_msg_entry entry;

	while (fi_cq_read(endpoint->arrivals, &entry, 1) == 1) {
		take(arg, entry.op_context, entry.len);
		post_receive(endpoint, entry.op_context);
	}
}
