#include "endpoint.h"

#include <netinet/in.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "harness.h"
#include "wire/frame.h"

enum {
	RECEIVES = 32,
	MOST_EVENT_DATA = 256,
};

struct endpoint {
	struct fid_ep *ep;
	struct fid_cq *cq;
	struct fid_eq *eq;
	uint8_t receives[RECEIVES][FRAME_SMALL];
};

static void free_info(void *info)
{
	fi_freeinfo(info);
}

static void close_fid(void *fid)
{
	assert_ok(fi_close(fid));
}

static struct fi_info *tcp_info(void)
{
	/* The version chooses the sizes of structs, so it must suit the headers and the library. */
	uint32_t version =
		(uint32_t)min_u64(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), fi_version());
	struct fi_info *hints = fi_allocinfo();
	struct fi_info *info;

	if (!hints)
		fail_at(PLACE(hints), "no memory");
	defer(free_info, hints);
	hints->caps = FI_MSG | FI_RMA;
	hints->addr_format = FI_SOCKADDR_IN;
	hints->ep_attr->type = FI_EP_MSG;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->control_progress = FI_PROGRESS_MANUAL;
	hints->fabric_attr->prov_name = strdup("tcp");
	assert_ok(fi_getinfo(version, "127.0.0.1", NULL, FI_SOURCE, hints, &info));
	defer(free_info, info);
	return info;
}

static void open_objects(struct endpoint *endpoint)
{
	struct fi_eq_attr eq_attr = {.wait_obj = FI_WAIT_FD};
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
	struct fi_info *info = tcp_info();
	struct fid_fabric *fabric;
	struct fid_domain *domain;

	assert_ok(fi_fabric(info->fabric_attr, &fabric, NULL));
	defer(close_fid, fabric);
	assert_ok(fi_eq_open(fabric, &eq_attr, &endpoint->eq, NULL));
	defer(close_fid, endpoint->eq);
	assert_ok(fi_domain(fabric, info, &domain, NULL));
	defer(close_fid, domain);
	assert_ok(fi_cq_open(domain, &cq_attr, &endpoint->cq, NULL));
	defer(close_fid, endpoint->cq);
	assert_ok(fi_endpoint(domain, info, &endpoint->ep, NULL));
	defer(close_fid, endpoint->ep);
	assert_ok(fi_ep_bind(endpoint->ep, &endpoint->cq->fid, FI_TRANSMIT | FI_RECV));
	assert_ok(fi_ep_bind(endpoint->ep, &endpoint->eq->fid, 0));
	assert_ok(fi_enable(endpoint->ep));
}

static ssize_t post_receive(struct endpoint *endpoint, void *to)
{
	return fi_recv(endpoint->ep, to, FRAME_SMALL, NULL, 0, to);
}

static bool await_connected(struct endpoint *endpoint)
{
	uint64_t entry[(sizeof(struct fi_eq_cm_entry) + MOST_EVENT_DATA) / sizeof(uint64_t)];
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
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons((uint16_t)port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	struct endpoint *endpoint = buffer_new(sizeof(*endpoint));

	open_objects(endpoint);
	for (size_t i = 0; i < RECEIVES; i++)
		assert_ok((int)post_receive(endpoint, endpoint->receives[i]));
	assert_ok(fi_connect(endpoint->ep, &address, data, len));
	return await_connected(endpoint) ? endpoint : NULL;
}

void endpoint_send(struct endpoint *endpoint, const void *data, size_t len)
{
	/* The provider may not be able to send it at once. */
	void *copy = memcpy(buffer_new(len), data, len);

	fi_send(endpoint->ep, copy, len, NULL, 0, NULL);
}

void endpoint_poll(struct endpoint *endpoint,
		   void (*take)(void *arg, const uint8_t *message, size_t len), void *arg)
{
	struct fi_cq_msg_entry entry;

	while (fi_cq_read(endpoint->cq, &entry, 1) == 1) {
		if (!(entry.flags & FI_RECV))
			continue;
		take(arg, entry.op_context, entry.len);
		post_receive(endpoint, entry.op_context);
	}
}
