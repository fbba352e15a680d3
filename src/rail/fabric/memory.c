#include "rail/fabric/memory.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rail/fabric/abi.h"
#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/log.h"

#define NO_HMEM "libfabric does not offer FI_HMEM on the NIC"
#define DMABUF_NEEDS "Gaudi memory and dmabufs need libfabric 1.20 or later, and efa or verbs"

/* With a small mr_key_size, a random rkey may already be in use. */
enum {
	MAX_KEY_ATTEMPTS = 8
};

static bool has_mode(const struct fabric *fabric, int mode)
{
	return fabric->info->domain_attr->mr_mode & mode;
}

static bool takes_dmabuf(const struct fabric *fabric)
{
	return fi_version() >= FI_VERSION(1, 20) && !fabric->provider->ignores_dmabuf;
}

/* A NIC whose driver can import a dmabuf gets as far as looking up the fd. */
static bool nic_imports_dmabuf(const struct fabric *fabric)
{
	struct abi_mr_dmabuf none = {.fd = -1, .len = 1};
	struct abi_mr_attr padded = {
		.attr = {.mr_iov = (const void *)&none, .iov_count = 1, .access = FI_WRITE}};
	struct fid_mr *mr;
	return fi_mr_regattr(fabric->domain, &padded.attr, ABI_MR_DMABUF, &mr) == -FI_EBADF;
}

static bool p2p_is_disabled(void)
{
	const char *value = getenv("FI_HMEM_DISABLE_P2P");
	return value && *value && (strchr("1tTyY", *value) || strcasecmp(value, "on") == 0);
}

/* Returns why a rail without FI_HMEM reaches no device, or NULL if a plain dmabuf will do. verbs
 * offers FI_HMEM only if it knows the NIC by name, and udev may have renamed the NIC. */
static const char *why_unreachable(const struct fabric *fabric)
{
	if (p2p_is_disabled())
		return "FI_HMEM_DISABLE_P2P is set";
	if (!fabric->provider->takes_plain_dmabuf)
		return NO_HMEM;
	if (!takes_dmabuf(fabric))
		return NO_HMEM ", and a dmabuf needs libfabric 1.20 or later";
	return nic_imports_dmabuf(fabric) ? NULL : NO_HMEM ", and the NIC cannot import a dmabuf";
}

static void learn_reach(struct fabric *fabric, bool has_hmem)
{
	struct rail_caps *caps = &fabric->caps;
	fabric->has_hmem = has_hmem;
	caps->why_staged = has_hmem ? NULL : why_unreachable(fabric);
	caps->reaches_devices = !caps->why_staged;
	if (caps->reaches_devices && !takes_dmabuf(fabric))
		caps->why_staged = DMABUF_NEEDS;
}

void memory_prepare(struct fabric *fabric, const struct query *query)
{
	const struct provider *provider = fabric->provider;
	if (fabric->caps.pins)
		learn_reach(fabric, query->wants_devices);
	for (size_t i = 0; i < COUNT_OF(provider->controls_to_disable); i++) {
		int control = provider->controls_to_disable[i];
		if (!control || fabric->caps.max_piece == 0 ||
		    fi_control(&fabric->domain->fid, control, &(bool){false}) == 0)
			continue;
		log_line(&fabric->loop->settings, LOG_WARN,
			 "emulating transfers: %s cannot revoke an rkey", provider->name);
		fabric->caps.max_piece = 0;
	}
}

/* Without a peer-to-peer path, efa still grants FI_HMEM and registers CUDA memory, but with an rkey
 * that the NIC does not know. The only sign is that the endpoint has refused FI_HMEM_P2P_REQUIRED.
 */
void memory_check_endpoint(struct fabric *fabric)
{
	int mode = FI_HMEM_P2P_REQUIRED; /* stays so if the provider lacks the option */
	if (fabric->shared_ep && fabric->caps.reaches_devices)
		fi_getopt(&fabric->shared_ep->fid, FI_OPT_ENDPOINT, FI_OPT_FI_HMEM_P2P, &mode,
			  &(size_t){sizeof mode});
	if (mode == FI_HMEM_P2P_REQUIRED)
		return;
	fabric->caps.reaches_devices = false;
	fabric->caps.why_staged =
		"the provider has no peer-to-peer path from the NIC to the device";
}

/* The rkey is random, so that a peer cannot guess one that was not exported to it. The top bit is
 * clear, since all ones is FI_KEY_NOTAVAIL. */
static uint64_t choose_key(struct fabric *fabric)
{
	uint64_t key;
	entropy_take(&fabric->loop->entropy, &key, sizeof key);
	size_t size = fabric->info->domain_attr->mr_key_size;
	return size == 0 || size >= sizeof key ? key >> 1 : key >> (65 - 8 * size);
}

static int open_mr(struct fabric *fabric, struct fi_mr_attr *attr, uint64_t flags,
		   struct fid_mr **mr)
{
	uint64_t uncached = flags & ABI_MR_DMABUF ? 0 : fabric->provider->uncached_flag;
	int rc = -FI_ENOKEY;
	for (int i = 0; i < MAX_KEY_ATTEMPTS && rc == -FI_ENOKEY; i++) {
		attr->requested_key = choose_key(fabric);
		rc = fi_mr_regattr(fabric->domain, attr, flags | uncached, mr);
		if (rc == -FI_EBADFLAGS && uncached)
			rc = fi_mr_regattr(fabric->domain, attr, flags, mr);
	}
	if (rc < 0 || !has_mode(fabric, FI_MR_ENDPOINT))
		return rc;
	rc = fabric->shared_ep ? fi_mr_bind(*mr, &fabric->shared_ep->fid, 0) : -FI_ESHUTDOWN;
	if (rc == 0)
		rc = fi_mr_enable(*mr);
	if (rc < 0)
		fi_close(&(*mr)->fid);
	return rc;
}

size_t memory_pin_limit(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
	struct rlimit limit;
	syscall(SYS_capget, &header, held);
	if (held[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK) ||
	    getrlimit(RLIMIT_MEMLOCK, &limit) < 0)
		return SIZE_MAX;
	return min_u64(limit.rlim_cur, SIZE_MAX);
}

static int fail_to_register(const struct fabric *fabric, int rc, size_t len)
{
	struct rlimit limit;
	if (fabric->caps.pins && (rc == -FI_ENOMEM || rc == -FI_EPERM) &&
	    getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
		return fail(-ENOMEM,
			    "cannot pin %zu bytes, and RLIMIT_MEMLOCK is %" PRIu64
			    " bytes, against which each rail counts: raise it with ulimit -l",
			    len, (uint64_t)limit.rlim_cur);
	return fabric_fail(rc, "register memory");
}

static int add_registration(struct fabric *fabric, struct fi_mr_attr *attr, uint64_t flags,
			    struct registration *registration)
{
	struct fid_mr *mr;
	int rc = open_mr(fabric, attr, flags, &mr);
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
	struct abi_mr_attr padded = {.attr = {.mr_iov = &range, .iov_count = 1, .access = access}};
	int rc = add_registration(fabric, &padded.attr, 0, registration);
	return rc < 0 ? fail_to_register(fabric, rc, len) : 0;
}

/* A NIC requires a byte's address and its offset in the dmabuf to be equal modulo the page size.
 * The application may give a dmabuf any address, so the NIC gets a different, biased one. */
static uintptr_t bias_of(const struct device_range *range)
{
	uintptr_t base = UINT32_C(1) << 30;
	return range->kind == FABRT_MEM_DMABUF
		       ? base + range->dmabuf_offset - (uintptr_t)range->addr
		       : 0;
}

/* A libfabric that was built without the device's SDK does not know its iface. */
static int register_dmabuf(struct fabric *fabric, const struct device_range *range,
			   struct abi_mr_attr padded, struct registration *registration)
{
	struct abi_mr_dmabuf dmabuf = {range->dmabuf_fd, range->dmabuf_offset, range->len,
				       (uintptr_t)range->addr + bias_of(range) -
					       range->dmabuf_offset};
	padded.attr.mr_iov = (const void *)&dmabuf; /* from 1.20, in a union with dmabuf */
	int rc = add_registration(fabric, &padded.attr, ABI_MR_DMABUF, registration);
	if (rc != -FI_ENOSYS || !fabric->provider->takes_plain_dmabuf)
		return rc;
	padded.attr.iface = FI_HMEM_SYSTEM;
	padded.attr.device.cuda = 0;
	return add_registration(fabric, &padded.attr, ABI_MR_DMABUF, registration);
}

static int register_device_range(struct fabric *fabric, const struct device_range *range,
				 uint64_t access, struct registration *registration)
{
	access |= range->dmabuf_needs_flush ? FI_REMOTE_READ : 0;
	struct abi_mr_attr padded = {.attr = {.iov_count = 1, .access = access}};
	if (range->kind != FABRT_MEM_DMABUF && fabric->has_hmem) {
		padded.attr.iface =
			range->kind == FABRT_MEM_CUDA ? FI_HMEM_CUDA : FI_HMEM_SYNAPSEAI;
		padded.attr.device.cuda = range->device; /* the same int for every iface */
	}
	bool by_dmabuf = range->dmabuf_fd >= 0 && takes_dmabuf(fabric);
	bool by_address = range->by_address && fabric->has_hmem;
	if (!by_dmabuf && !by_address)
		return fail(-ENOTSUP, "%s",
			    takes_dmabuf(fabric) ? NO_HMEM ", and the driver exports no dmabuf"
						 : DMABUF_NEEDS);
	if (range->spans_mappings && fabric->provider->maps_one_mapping)
		return fail(-ENOTSUP, "%s cannot register memory that consists of several mappings",
			    fabric->provider->name);
	int rc = by_dmabuf ? register_dmabuf(fabric, range, padded, registration) : -FI_EOPNOTSUPP;
	registration->needs_flush = rc == 0 && range->dmabuf_needs_flush;
	struct iovec addresses = {range->addr, range->len};
	if (rc < 0 && by_address) {
		padded.attr.mr_iov = &addresses;
		rc = add_registration(fabric, &padded.attr, 0, registration);
	}
	if (rc == -FI_ENOSYS)
		return fail(-ENOTSUP, "libfabric was built without this device's SDK, or has it "
				      "turned off by FI_HMEM");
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
	struct registration *registration = heap_alloc_zeroed(sizeof *registration);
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
		.needs_flush = registration->needs_flush,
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
