#include "rail/fabric/memory.h"

#include <inttypes.h>
#include <rdma/fi_errno.h>
#include <sys/resource.h>

#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/log.h"

/* A short key may be taken. */
enum {
	KEYS_TO_TRY = 8
};

/* From 1.20, which the headers may be older than. */
#define REGISTER_DMABUF (UINT64_C(1) << 40)
struct dmabuf_range {
	int fd;
	uint64_t offset;
	size_t len;
	uintptr_t base; /* the address of the dmabuf's first byte */
};

/* With room for the fields that later libraries read. */
struct mr_args {
	struct fi_mr_attr attr;
	uint64_t newer_fields[8];
	uint64_t flags;
};

static bool has_mode(const struct fabric *fabric, int mode)
{
	return fabric->info->domain_attr->mr_mode & mode;
}

void memory_prepare(struct fabric *fabric)
{
	const struct provider *provider = fabric->provider;
	for (size_t i = 0; i < COUNT_OF(provider->controls_to_disable); i++) {
		int control = provider->controls_to_disable[i];
		if (!control || fabric->caps.max_piece == 0 ||
		    fi_control(&fabric->domain->fid, control, &(bool){false}) == 0)
			continue;
		log_line(&fabric->loop->settings, LOG_WARN,
			 "emulating transfers: %s cannot be made to forget a key", provider->name);
		fabric->caps.max_piece = 0;
	}
}

/* Random, so that a peer cannot guess one that it was not lent. The top bit is clear, as all ones
 * means no key. */
static uint64_t choose_key(struct fabric *fabric)
{
	uint64_t key;
	entropy_take(&fabric->loop->entropy, &key, sizeof key);
	size_t size = fabric->info->domain_attr->mr_key_size;
	return size == 0 || size >= sizeof key ? key >> 1 : key >> (65 - 8 * size);
}

static int open_mr(struct fabric *fabric, struct mr_args *mr_args, struct fid_mr **mr)
{
	uint64_t uncached = mr_args->flags & REGISTER_DMABUF ? 0 : fabric->provider->uncached_flag;
	int rc = -FI_ENOKEY;
	for (int i = 0; i < KEYS_TO_TRY && rc == -FI_ENOKEY; i++) {
		mr_args->attr.requested_key = choose_key(fabric);
		rc = fi_mr_regattr(fabric->domain, &mr_args->attr, mr_args->flags | uncached, mr);
		if (rc == -FI_EBADFLAGS && uncached)
			rc = fi_mr_regattr(fabric->domain, &mr_args->attr, mr_args->flags, mr);
	}
	if (rc < 0 || !has_mode(fabric, FI_MR_ENDPOINT))
		return rc;
	rc = fabric->ep ? fi_mr_bind(*mr, &fabric->ep->fid, 0) : -FI_ESHUTDOWN;
	if (rc == 0)
		rc = fi_mr_enable(*mr);
	if (rc < 0)
		fi_close(&(*mr)->fid);
	return rc;
}

static int fail_to_register(const struct fabric *fabric, int rc, size_t len)
{
	struct rlimit limit;
	if (fabric->caps.pins && (rc == -FI_ENOMEM || rc == -FI_EPERM) &&
	    getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
		return fail(-ENOMEM,
			    "cannot pin %zu bytes, and RLIMIT_MEMLOCK is %" PRIu64
			    " bytes: raise it with ulimit -l",
			    len, (uint64_t)limit.rlim_cur);
	return fabric_fail(rc, "register memory");
}

static int register_as(struct fabric *fabric, struct mr_args *mr_args,
		       struct registration *registration)
{
	struct fid_mr *mr;
	int rc = open_mr(fabric, mr_args, &mr);
	if (rc < 0)
		return rc;
	registration->mr = mr;
	registration->descriptor = fi_mr_desc(mr);
	list_append(&fabric->registrations, &registration->node);
	return 0;
}

int registration_open(struct fabric *fabric, void *addr, size_t len, uint64_t access,
		      struct registration *registration)
{
	struct iovec range = {addr, len};
	struct mr_args mr_args = {.attr = {.mr_iov = &range, .iov_count = 1, .access = access}};
	int rc = register_as(fabric, &mr_args, registration);
	return rc < 0 ? fail_to_register(fabric, rc, len) : 0;
}

/* A NIC needs an address that is as far into its page as the byte is in the dmabuf. A caller's name
 * for that byte may be anything, so the NIC is given another. */
static uintptr_t bias_of(const struct device_range *range)
{
	uintptr_t base = UINT32_C(1) << 30;
	return range->kind == FABRT_MEM_DMABUF
		       ? base + range->dmabuf_offset - (uintptr_t)range->addr
		       : 0;
}

static int register_device_range(struct fabric *fabric, const struct device_range *range,
				 uint64_t access, struct registration *registration)
{
	struct mr_args mr_args = {.attr = {.iov_count = 1, .access = access}};
	if (range->kind != FABRT_MEM_DMABUF) {
		mr_args.attr.iface =
			range->kind == FABRT_MEM_CUDA ? FI_HMEM_CUDA : FI_HMEM_SYNAPSEAI;
		mr_args.attr.device.cuda = range->device; /* the same int for every kind */
	}
	bool takes_dmabuf = fi_version() >= FI_VERSION(1, 20) && !fabric->provider->ignores_dmabuf;
	if (!takes_dmabuf && !range->by_address)
		return fail(-ENOTSUP,
			    "this takes a dmabuf, which needs libfabric 1.20, and efa or verbs");
	int rc = -FI_EOPNOTSUPP;
	struct dmabuf_range dmabuf = {range->dmabuf_fd, range->dmabuf_offset, range->len,
				      (uintptr_t)range->addr + bias_of(range) -
					      range->dmabuf_offset};
	if (range->dmabuf_fd >= 0 && takes_dmabuf) {
		mr_args.attr.mr_iov = (const void *)&dmabuf; /* they share a union */
		mr_args.flags = REGISTER_DMABUF;
		rc = register_as(fabric, &mr_args, registration);
	}
	struct iovec by_address = {range->addr, range->len};
	if (rc < 0 && range->by_address) {
		mr_args.attr.mr_iov = &by_address;
		mr_args.flags = 0;
		rc = register_as(fabric, &mr_args, registration);
	}
	return rc < 0 ? fabric_fail(rc, "register device memory") : 0;
}

void registration_close(struct registration *registration)
{
	if (registration->mr)
		list_remove(&registration->node);
	CLOSE_IF_OPEN(registration->mr);
}

void registrations_close_bound(struct fabric *fabric)
{
	if (!has_mode(fabric, FI_MR_ENDPOINT))
		return;
	list_each (node, &fabric->registrations)
		registration_close(container_of(node, struct registration, node));
}

static uint64_t access_for(uint32_t rights)
{
	return (rights & MR_REMOTE_READ ? FI_REMOTE_READ : 0) |
	       (rights & MR_REMOTE_WRITE ? FI_REMOTE_WRITE : 0) |
	       (rights & MR_LOCAL_SOURCE ? FI_WRITE : 0) | (rights & MR_LOCAL_SINK ? FI_READ : 0);
}

int memory_register(struct rail *rail, const struct device_range *range, uint32_t rights,
		    struct mr *mr)
{
	struct fabric *fabric = fabric_of(rail);
	uint64_t access = access_for(rights);
	struct registration *registration = heap_alloc(sizeof *registration);
	if (!registration)
		return fail(-ENOMEM, "no memory to register a region with a rail");
	int rc = range->kind == FABRT_MEM_HOST
			 ? registration_open(fabric, range->addr, range->len, access, registration)
			 : register_device_range(fabric, range, access, registration);
	if (rc < 0) {
		heap_free(registration);
		return rc;
	}
	registration->bias = bias_of(range);
	*mr = (struct mr){
		.rail = rail,
		.registration = registration,
		.key = fi_mr_key(registration->mr),
		.address = has_mode(fabric, FI_MR_VIRT_ADDR)
				   ? (uintptr_t)range->addr + bias_of(range)
				   : 0,
	};
	return 0;
}

int memory_register_host(struct rail *rail, void *addr, size_t len, uint32_t rights, struct mr *mr)
{
	struct device_range range = {.kind = FABRT_MEM_HOST, .addr = addr, .len = len};
	return memory_register(rail, &range, rights, mr);
}

void memory_deregister(struct mr *mr)
{
	registration_close(mr->registration);
	heap_free(mr->registration);
}
