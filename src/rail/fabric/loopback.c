#include "rail/fabric/loopback.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "rail/fabric/memory.h"
#include "runtime/error.h"
#include "runtime/heap.h"

enum {
	QUEUE_SIZE = 16,
	READ_SIZE = 1,
	MAX_CM_DATA = 256,
};

struct loopback {
	struct fi_info *info;
	struct fid_cq *cq;
	struct fid_eq *eq;
	struct fid_ep *ep;
	uint8_t *sink; /* on its own page, which a NIC's driver may hide from a forked child */
	struct registration sink_mr;
	struct fi_context2 context;
	uint64_t time_left, checked_at;

	/* Connectionless only. */
	struct fid_av *av;
	fi_addr_t self;

	/* Connected only. */
	struct fid_pep *listener; /* until the connection is up */
	struct fid_ep *accepted;
	uint8_t token[16]; /* anyone can connect to the listener */
	unsigned ends_up;
};

/* A stall of this process counts as one millisecond, since the provider may need more polls. */
static bool may_wait(struct loopback *loopback)
{
	uint64_t now = clock_now(), step = min_u64(now - loopback->checked_at, MILLISECOND);
	loopback->checked_at = now;
	loopback->time_left -= min_u64(step, loopback->time_left);
	return loopback->time_left > 0;
}

/* ---- Opening and closing ---- */

/* In this file, a libfabric object is stored only after its call has succeeded, because a call that
 * fails may leave its result pointing to freed memory. */
static int open_queues(struct fabric *fabric, struct loopback *loopback)
{
	struct fi_cq_attr attr = {.size = 4 * QUEUE_SIZE, .format = FI_CQ_FORMAT_MSG};
	struct fid_cq *cq;
	struct fid_eq *eq;
	int rc = fi_cq_open(fabric->domain, &attr, &cq, NULL);
	if (rc < 0)
		return rc;
	loopback->cq = cq;
	rc = fi_eq_open(fabric->fabric, &(struct fi_eq_attr){0}, &eq, NULL);
	loopback->eq = rc == 0 ? eq : NULL;
	return rc;
}

static int open_endpoint(struct fabric *fabric, struct loopback *loopback, struct fi_info *info,
			 struct fid_ep **opened)
{
	struct fid_ep *ep;
	info->tx_attr->size = min_u64(info->tx_attr->size, QUEUE_SIZE);
	info->rx_attr->size = min_u64(info->rx_attr->size, QUEUE_SIZE);
	int rc = fi_endpoint(fabric->domain, info, &ep, NULL);
	if (rc < 0)
		return rc;
	*opened = ep;
	rc = fi_ep_bind(ep, &loopback->cq->fid, FI_TRANSMIT | FI_RECV);
	if (rc == 0)
		rc = fi_ep_bind(ep, &loopback->eq->fid, 0);
	if (rc == 0 && loopback->av)
		rc = fi_ep_bind(ep, &loopback->av->fid, 0);
	return rc < 0 ? rc : fi_enable(ep);
}

static int open_connectionless(struct fabric *fabric, struct loopback *loopback)
{
	struct rail_name name;
	struct fid_av *av;
	int rc = fi_av_open(fabric->domain, &(struct fi_av_attr){.type = FI_AV_TABLE, .count = 1},
			    &av, NULL);
	if (rc < 0)
		return rc;
	loopback->av = av;
	rc = open_endpoint(fabric, loopback, loopback->info, &loopback->ep);
	if (rc == 0)
		rc = fi_getname(&loopback->ep->fid, name.bytes, &(size_t){sizeof name.bytes});
	if (rc < 0)
		return rc;
	return fi_av_insert(av, name.bytes, 1, &loopback->self, 0, NULL) == 1 ? 0
									      : -FI_EADDRNOTAVAIL;
}

/* Also makes the listener's address the destination in the fi_info. */
static int start_listening(struct fabric *fabric, struct loopback *loopback)
{
	struct fi_info *info = loopback->info;
	struct fid_pep *listener;
	int rc = fi_passive_ep(fabric->fabric, info, &listener, NULL);
	if (rc < 0)
		return rc;
	loopback->listener = listener;
	rc = fi_pep_bind(listener, &loopback->eq->fid, 0);
	if (rc == 0)
		rc = fi_listen(listener);
	if (rc < 0)
		return rc;
	free(info->dest_addr);
	info->dest_addrlen = sizeof(struct sockaddr_storage);
	info->dest_addr = calloc(1, info->dest_addrlen); /* fi_freeinfo frees it */
	return info->dest_addr ? fi_getname(&listener->fid, info->dest_addr, &info->dest_addrlen)
			       : -FI_ENOMEM;
}

static int answer_request(struct fabric *fabric, struct loopback *loopback,
			  const struct fi_eq_cm_entry *entry, size_t len)
{
	if (loopback->accepted || len < sizeof loopback->token ||
	    sodium_memcmp(entry->data, loopback->token, sizeof loopback->token) != 0) {
		fi_reject(loopback->listener, entry->info->handle, NULL, 0);
		return 0;
	}
	int rc = open_endpoint(fabric, loopback, entry->info, &loopback->accepted);
	return rc < 0 ? rc : fi_accept(loopback->accepted, NULL, 0);
}

static int read_event(struct fabric *fabric, struct loopback *loopback)
{
	alignas(struct fi_eq_cm_entry) uint8_t bytes[sizeof(struct fi_eq_cm_entry) + MAX_CM_DATA];
	const struct fi_eq_cm_entry *entry = (const void *)bytes;
	uint32_t event;
	ssize_t len = fi_eq_read(loopback->eq, &event, bytes, sizeof bytes, 0);
	if (len < (ssize_t)sizeof *entry)
		return len == -FI_EAGAIN ? 0 : -FI_ECONNREFUSED;
	loopback->ends_up += event == FI_CONNECTED;
	if (event != FI_CONNREQ)
		return 0;
	int rc = answer_request(fabric, loopback, entry, (size_t)len - sizeof *entry);
	fi_freeinfo(entry->info);
	return rc;
}

static int open_connected(struct fabric *fabric, struct loopback *loopback)
{
	entropy_take(&fabric->loop->entropy, loopback->token, sizeof loopback->token);
	int rc = start_listening(fabric, loopback);
	if (rc == 0)
		rc = open_endpoint(fabric, loopback, loopback->info, &loopback->ep);
	if (rc == 0)
		rc = fi_connect(loopback->ep, loopback->info->dest_addr, loopback->token,
				sizeof loopback->token);
	while (rc == 0 && loopback->ends_up < 2)
		rc = may_wait(loopback) ? read_event(fabric, loopback) : -FI_ETIMEDOUT;
	CLOSE_IF_OPEN(loopback->listener);
	return rc;
}

static int open_loopback(struct fabric *fabric, struct loopback *loopback)
{
	void *sink =
		mmap(NULL, READ_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	loopback->sink = sink == MAP_FAILED ? NULL : sink;
	loopback->info = fi_dupinfo(fabric->info);
	if (!loopback->sink || !loopback->info)
		return -FI_ENOMEM;
	int rc = registration_open(fabric, sink, READ_SIZE, FI_READ, &loopback->sink_mr);
	if (rc == 0)
		rc = open_queues(fabric, loopback);
	if (rc < 0)
		return rc;
	return fabric->provider->connectionless ? open_connectionless(fabric, loopback)
						: open_connected(fabric, loopback);
}

void loopback_close(struct fabric *fabric)
{
	struct loopback *loopback = fabric->loopback;
	if (!loopback)
		return;
	CLOSE_IF_OPEN(loopback->ep);
	CLOSE_IF_OPEN(loopback->accepted);
	CLOSE_IF_OPEN(loopback->av);
	CLOSE_IF_OPEN(loopback->cq);
	CLOSE_IF_OPEN(loopback->eq);
	registration_close(&loopback->sink_mr);
	if (loopback->sink)
		munmap(loopback->sink, READ_SIZE);
	fi_freeinfo(loopback->info);
	heap_free(loopback);
	fabric->loopback = NULL;
}

/* ---- Reading ---- */

/* The provider may need progress before it takes the post. */
static int read_and_wait(struct loopback *loopback, const struct mr *mr)
{
	struct fi_msg_rma message = {
		.msg_iov = &(struct iovec){loopback->sink, READ_SIZE},
		.desc = &loopback->sink_mr.descriptor,
		.iov_count = 1,
		.addr = loopback->self,
		.rma_iov = &(struct fi_rma_iov){mr->address, READ_SIZE, mr->key},
		.rma_iov_count = 1,
		.context = &loopback->context,
	};
	ssize_t posted = -FI_EAGAIN;
	do {
		if (posted == -FI_EAGAIN)
			posted = fi_readmsg(loopback->ep, &message, FI_COMPLETION);
		if (posted < 0 && posted != -FI_EAGAIN)
			return (int)posted;
		struct fi_cq_msg_entry entry;
		ssize_t count = fi_cq_read(loopback->cq, &entry, 1);
		if (count != -FI_EAGAIN && count != 0)
			return count > 0 ? 0 : -FI_EIO;
	} while (may_wait(loopback));
	return -FI_ETIMEDOUT;
}

int loopback_flush(const struct mr *mr, uint64_t timeout)
{
	struct fabric *fabric = fabric_of(mr->rail);
	bool is_open = fabric->loopback != NULL;
	if (!is_open)
		fabric->loopback = heap_alloc_zeroed(sizeof *fabric->loopback);
	struct loopback *loopback = fabric->loopback;
	if (!loopback)
		return fail(-ENOMEM, "no memory for a rail's connection to itself");
	loopback->time_left = timeout;
	loopback->checked_at = clock_now();
	errno = 0; /* see fabric_fail */
	int rc = is_open ? 0 : open_loopback(fabric, loopback);
	if (rc == 0)
		rc = read_and_wait(loopback, mr);
	if (rc == 0)
		return 0;
	rc = fabric_fail(rc, "read device memory through the NIC, to flush its writes");
	loopback_close(fabric);
	return rc;
}
