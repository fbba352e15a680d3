#include "backing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/bus.h"
#include "pages.h"

static bool has_read_only_page(const struct iovec *span)
{
	uintptr_t first = (uintptr_t)span->iov_base;
	FILE *maps = fopen("/proc/thread-self/maps", "re");
	char *line = NULL, *rest;
	size_t size = 0;
	bool found = false;
	while (maps && !found && getline(&line, &size, maps) > 0) {
		uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
		found = start < first + span->iov_len && end > first && rest[2] != 'w';
	}
	free(line);
	if (maps)
		fclose(maps);
	return found;
}

static int open_host(const struct domain *domain, const struct fi_mr_attr *attr,
		     struct backing *backing)
{
	const struct iovec *span = attr->mr_iov;
	if (domain->knobs->watches_mappings && attr->access & (FI_REMOTE_WRITE | FI_READ) &&
	    has_read_only_page(span))
		return -FI_EFAULT;
	if (bus_describe((uintptr_t)span->iov_base, 1).kind != BUS_HOST)
		violation("device memory is registered as FI_HMEM_SYSTEM");
	*backing =
		(struct backing){(uintptr_t)span->iov_base, span->iov_len, .bytes = span->iov_base};
	return pages_pin(domain->knobs, span->iov_base, span->iov_len, &backing->pages);
}

static void check_owner(const struct fi_mr_attr *attr, struct bus_range range)
{
	if (range.kind == BUS_MANAGED)
		violation("managed memory is registered, though it can move");
	if (range.kind != (attr->iface == FI_HMEM_CUDA ? BUS_CUDA : BUS_GAUDI))
		violation("the range is not in one allocation of the device that iface names");
	if (attr->device.cuda != range.device)
		violation("the memory is device %d's, not device %d's", range.device,
			  attr->device.cuda);
}

static int attach(uintptr_t name, uint64_t address, size_t len, struct backing *backing)
{
	*backing = (struct backing){name, len, .on_device = true};
	memcpy(&backing->bytes, &address, sizeof backing->bytes);
	return bus_attach(address) ? 0 : -FI_EFAULT;
}

static int check_mapping(uint64_t address, size_t len)
{
	struct bus_range mapping;
	if (!bus_find_mapping(address, &mapping))
		return -FI_EIO;
	if (address + len > mapping.address + mapping.len)
		violation(
			"the range has several CUDA mappings, and only the first would be mapped");
	return 0;
}

static int open_by_address(const struct domain *domain, const struct fi_mr_attr *attr,
			   struct backing *backing)
{
	uintptr_t address = (uintptr_t)attr->mr_iov->iov_base;
	size_t len = attr->mr_iov->iov_len;
	if (attr->iface == FI_HMEM_SYNAPSEAI)
		violation("Gaudi memory is registered by address, which would give HCCL's buffer");
	check_owner(attr, bus_describe(address, len));
	int rc = domain->profile->maps_one_mapping ? check_mapping(address, len) : 0;
	return rc < 0 ? rc : attach(address, address, len, backing);
}

static int map_dmabuf(const struct mr_dmabuf *dmabuf, uintptr_t name, struct backing *backing)
{
	size_t lead = dmabuf->offset % (size_t)getpagesize();
	uint8_t *mapping = mmap(NULL, lead + dmabuf->len, PROT_READ | PROT_WRITE, MAP_SHARED,
				dmabuf->fd, (off_t)(dmabuf->offset - lead));
	if (mapping == MAP_FAILED)
		return -errno;
	*backing = (struct backing){name, dmabuf->len, mapping + lead, .mapping = mapping,
				    .mapped = lead + dmabuf->len};
	return 0;
}

static void check_extent(const struct mr_dmabuf *dmabuf)
{
	struct stat about;
	if (fstat(dmabuf->fd, &about) < 0)
		violation("FI_MR_DMABUF with fd %d, which is not open", dmabuf->fd);
	uint64_t size = (uint64_t)about.st_size;
	if (dmabuf->offset > size || dmabuf->len > size - dmabuf->offset)
		violation("the offset and length reach past the end of the dmabuf");
}

static int open_dmabuf(const struct fi_mr_attr *attr, struct backing *backing)
{
	const struct mr_dmabuf *dmabuf = (const void *)attr->mr_iov;
	uintptr_t base = (uintptr_t)dmabuf->base_addr, name = base + dmabuf->offset;
	/* The kernel requires the address and the offset to have the same offset within a page. */
	if (!dmabuf->len || base % (size_t)getpagesize())
		return -FI_EINVAL;
	if (dmabuf->fd == -1)
		return -FI_EBADF;
	check_extent(dmabuf);
	struct bus_range exported = bus_import(dmabuf->fd);
	if (attr->iface != FI_HMEM_SYSTEM) {
		check_owner(attr, exported);
		if (base != exported.address)
			violation("base_addr is not the address of the dmabuf's first byte");
	}
	return exported.kind == BUS_HOST
		       ? map_dmabuf(dmabuf, name, backing)
		       : attach(name, exported.address + dmabuf->offset, dmabuf->len, backing);
}

/* From API 1.20, libfabric reads a field that lies past the end of fi_mr_attr in the oldest
 * headers. */
static void check_padding(const struct fi_mr_attr *attr)
{
	void *hmem_data;
	memcpy(&hmem_data, (const char *)&attr->device + sizeof attr->device, sizeof hmem_data);
	if (hmem_data)
		violation("fi_mr_attr lacks zeroed room for the fields of the requested API");
}

static bool knows_iface(const struct domain *domain, enum fi_hmem_iface iface)
{
	return iface == FI_HMEM_SYSTEM || (domain->has_hmem && !domain->knobs->lacks_sdks &&
					   (iface == FI_HMEM_CUDA || iface == FI_HMEM_SYNAPSEAI));
}

int backing_open(const struct domain *domain, const struct fi_mr_attr *attr, uint64_t flags,
		 struct backing *backing)
{
	bool knows_dmabuf = domain->fabric->api_version >= FI_VERSION(1, 20);
	if (flags & ~(knows_dmabuf ? MR_DMABUF : 0))
		return -FI_EBADFLAGS;
	if (!knows_iface(domain, attr->iface))
		return -FI_ENOSYS;
	if (attr->iov_count != 1 || attr->offset || (!flags && !attr->mr_iov->iov_len))
		return -FI_EINVAL;
	if (!flags && attr->iface == FI_HMEM_SYSTEM)
		return open_host(domain, attr, backing);
	if (knows_dmabuf)
		check_padding(attr);
	if (domain->knobs->refuses_devices ||
	    (!domain->has_hmem && !domain->knobs->imports_dmabuf) ||
	    (domain->knobs->lacks_p2p &&
	     !(domain->profile->invents_cuda_keys && attr->iface == FI_HMEM_CUDA)))
		return -FI_EOPNOTSUPP;
	int rc = flags ? open_dmabuf(attr, backing) : open_by_address(domain, attr, backing);
	backing->passes_for_host = attr->iface == FI_HMEM_SYSTEM;
	return rc;
}

void backing_close(const struct backing *backing)
{
	if (backing->on_device)
		bus_detach((uintptr_t)backing->bytes);
	if (backing->mapping)
		munmap(backing->mapping, backing->mapped);
	if (backing->pages)
		pages_unpin(backing->pages);
}
