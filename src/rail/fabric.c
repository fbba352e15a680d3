/* Opens and closes a rail, and exposes memory on it. */
#include "rail/fabric.h"

#include <fabrt/memory.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/heap.h"

_Static_assert(sizeof(((struct post *)0)->context) >= sizeof(struct fi_context2),
	       "a post must begin with room for the provider");

#define CLOSE_IF_OPEN(object) ((object) ? fi_close(&(object)->fid) : 0)

static void close_rail(struct rail *rail)
{
	struct fabric *fabric = fabric_of(rail);
	/* The provider frees a connection that has made no request only when it sees it end. */
	for (unsigned left = gate_close(&fabric->gate); left > 0; left--)
		fabric_read_events(fabric);
	fabric_stop_polling(fabric);
	CLOSE_IF_OPEN(fabric->listener);
	CLOSE_IF_OPEN(fabric->cq);
	CLOSE_IF_OPEN(fabric->domain);
	CLOSE_IF_OPEN(fabric->eq);
	CLOSE_IF_OPEN(fabric->fabric);
	fi_freeinfo(fabric->info);
	heap_free(fabric);
}

static int open_listener(struct fabric *fabric, uint16_t port, union ip *address)
{
	struct fi_info *info = fi_dupinfo(fabric->info);
	if (!info)
		return -FI_ENOMEM;
	*address = fabric->rail.host;
	ip_set_port(address, port);
	memcpy(info->src_addr, address, ip_size(address));
	int rc = fi_passive_ep(fabric->fabric, info, &fabric->listener, NULL);
	fi_freeinfo(info);
	if (rc < 0)
		fabric->listener = NULL;
	if (rc == 0)
		rc = fi_pep_bind(fabric->listener, &fabric->eq->fid, 0);
	if (rc == 0)
		rc = fi_listen(fabric->listener);
	return rc < 0 ? rc
		      : fi_getname(&fabric->listener->fid, address, &(size_t){sizeof *address});
}

static int listen_on(struct rail *rail, uint16_t port)
{
	struct fabric *fabric = fabric_of(rail);
	union ip address;
	int rc = open_listener(fabric, port, &address);
	if (rc < 0)
		rc = fabric_fail(rc, port ? "listen on rail_port" : "listen for links");
	else if (fabric->provider->uses_sockets)
		rc = gate_guard(&fabric->gate, &address, fabric_least_request(fabric));
	if (rc == 0)
		return ip_port(&address);
	CLOSE_IF_OPEN(fabric->listener);
	fabric->listener = NULL;
	return rc;
}

static int expose(struct rail *rail, void *addr, size_t len, uint32_t rights,
		  struct exposure *exposure)
{
	struct fabric *fabric = fabric_of(rail);
	uint64_t access = (rights & FABRT_REMOTE_READ ? FI_REMOTE_READ : 0) |
			  (rights & FABRT_REMOTE_WRITE ? FI_REMOTE_WRITE : 0);
	/* Random, so that a peer cannot guess a key that it was not lent. The top bit is clear, as
	 * all ones means no key. */
	uint64_t key;
	entropy_take(&fabric->loop->entropy, &key, sizeof key);
	struct fid_mr *mr;
	int rc = fi_mr_reg(fabric->domain, addr, len, access, 0, key >> 1, 0, &mr, NULL);
	if (rc < 0)
		return fabric_fail(rc, "register memory");
	bool by_address = fabric->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
	*exposure = (struct exposure){
		.rail = rail,
		.registration = mr,
		.key = fi_mr_key(mr),
		.address = by_address ? (uintptr_t)addr : 0,
	};
	return 0;
}

static void conceal(struct exposure *exposure)
{
	fi_close(&((struct fid_mr *)exposure->registration)->fid);
}

static const struct rail_ops fabric_ops = {
	.close = close_rail,
	.listen = listen_on,
	.expose = expose,
	.conceal = conceal,
	.new_link = fabric_new_link,
	.start = fabric_start_link,
	.close_link = fabric_close_link,
	.receive = fabric_receive,
	.send = fabric_send,
	.write = fabric_write,
	.read = fabric_read,
};

/* A call that fails may leave its result pointing at what it has freed. */
static int open_queues(struct fabric *fabric)
{
	struct fi_eq_attr eq_attr = {.wait_obj = FI_WAIT_FD};
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
	int rc = fi_fabric(fabric->info->fabric_attr, &fabric->fabric, NULL);
	if (rc < 0) {
		fabric->fabric = NULL;
	} else if ((rc = fi_eq_open(fabric->fabric, &eq_attr, &fabric->eq, NULL)) < 0) {
		fabric->eq = NULL;
	} else if ((rc = fi_domain(fabric->fabric, fabric->info, &fabric->domain, NULL)) < 0) {
		fabric->domain = NULL;
	} else if ((rc = fi_cq_open(fabric->domain, &cq_attr, &fabric->cq, NULL)) < 0) {
		fabric->cq = NULL;
	}
	return rc < 0 ? fabric_fail(rc, "open a domain and its queues") : 0;
}

int fabric_open(struct loop *loop, const union ip *host, struct rail **rail)
{
	struct fabric *fabric = heap_alloc_zeroed(sizeof *fabric);
	if (!fabric)
		return fail(-ENOMEM, "no memory for a rail");
	fabric->loop = loop;
	fabric_init_polling(fabric);
	int rc = provider_choose(&loop->settings, &fabric->provider);
	if (rc == 0)
		rc = provider_info(fabric->provider, host, &fabric->info);
	if (rc == 0)
		rc = open_queues(fabric);
	if (rc == 0)
		rc = fabric_start_polling(fabric);
	if (rc < 0) {
		close_rail(&fabric->rail);
		return rc;
	}
	fabric->rail.ops = &fabric_ops;
	fabric->rail.facts = &fabric->provider->facts;
	*rail = &fabric->rail;
	return 0;
}
