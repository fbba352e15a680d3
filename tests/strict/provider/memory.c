#include "memory.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "connection.h"
#include "core/bus.h"
#include "pages.h"

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int by_key(const void *a, const void *b)
{
	return compare(((const struct region *)a)->key, ((const struct region *)b)->key);
}

/* A descriptor is the address of its region. It is dereferenced only after it is found in the
 * tree. */
static int by_descriptor(const void *a, const void *b)
{
	return compare((uintptr_t)a, (uintptr_t)b);
}

static const struct region *found(void *tree_node)
{
	return tree_node ? *(const struct region **)tree_node : NULL;
}

static const struct region *region_with_key(const struct domain *domain, uint64_t key)
{
	return found(tfind(&(struct region){.key = key}, &domain->regions_by_key, by_key));
}

static struct region *region_of(struct fid *fid)
{
	return container_of(fid, struct region, fid.fid);
}

static int close_region(struct fid *fid)
{
	struct region *region = region_of(fid);
	struct domain *domain = region->domain;
	target_land_in_domain(domain);
	tdelete(region, &domain->regions_by_key, by_key);
	tdelete(region, &domain->regions_by_descriptor, by_descriptor);
	if (region->endpoint)
		region->endpoint->regions--;
	backing_close(&region->backing);
	domain->nic->regions--;
	domain->users--;
	free(region);
	return 0;
}

static int bind_region(struct fid *fid, struct fid *to, uint64_t flags)
{
	struct region *region = region_of(fid);
	if (!(region->domain->mr_mode & FI_MR_ENDPOINT))
		return -FI_ENOSYS;
	if (to->fclass != FI_CLASS_EP || flags || region->endpoint ||
	    endpoint_of(to)->domain != region->domain || !endpoint_of(to)->enabled)
		return -FI_EINVAL;
	region->endpoint = endpoint_of(to);
	region->endpoint->regions++;
	return 0;
}

static void enable(struct region *region)
{
	region->enabled = true;
	region->fid.key = region->key;
}

static int control_region(struct fid *fid, int command, void *argument)
{
	(void)argument;
	struct region *region = region_of(fid);
	if (command != FI_ENABLE || !(region->domain->mr_mode & FI_MR_ENDPOINT))
		return -FI_ENOSYS;
	if (!region->endpoint)
		return -FI_EINVAL;
	enable(region);
	return 0;
}

OPS(fi_ops, fid_ops, .close = close_region, .bind = bind_region, .control = control_region);

int region_register_attr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
			 struct fid_mr **made)
{
	struct domain *domain = domain_of(fid);
	if (attr->access & FI_REMOTE_READ && domain->nic->pin_error)
		return -domain->nic->pin_error;
	struct backing backing;
	int rc = backing_open(domain, attr, flags, &backing);
	if (rc < 0)
		return rc;
	if (attr->access & FI_REMOTE_READ && domain->nic->pin_ms)
		usleep(domain->nic->pin_ms * 1000);
	domain->nic->rma_mrs += !(attr->access & FI_SEND);
	struct region *region = allocate(sizeof *region);
	*region = (struct region){
		.fid = {.fid = {FI_CLASS_MR, attr->context, &fid_ops},
			.mem_desc = region,
			.key = FI_KEY_NOTAVAIL},
		.domain = domain,
		.backing = backing,
		.access = attr->access,
		.key = domain->next_key++,
	};
	if (!(domain->mr_mode & FI_MR_ENDPOINT))
		enable(region);
	tree_add(region, &domain->regions_by_key, by_key);
	tree_add(region, &domain->regions_by_descriptor, by_descriptor);
	domain->users++;
	domain->nic->regions++;
	domain->nic->dmabufs += flags == MR_DMABUF;
	*made = &region->fid;
	return 0;
}

int region_register(struct fid *fid, const void *base, size_t len, uint64_t access, uint64_t offset,
		    uint64_t key, uint64_t flags, struct fid_mr **made, void *context)
{
	const struct fi_mr_attr attr = {
		.mr_iov = &(struct iovec){(void *)base, len},
		.iov_count = 1,
		.access = access,
		.offset = offset,
		.requested_key = key,
		.context = context,
	};
	return flags ? -FI_EBADFLAGS : region_register_attr(fid, &attr, 0, made);
}

static const char *name_of_access(uint64_t access)
{
	switch (access) {
	case FI_SEND:
		return "FI_SEND";
	case FI_RECV:
		return "FI_RECV";
	case FI_WRITE:
		return "FI_WRITE";
	case FI_READ:
		return "FI_READ";
	case FI_REMOTE_WRITE:
		return "FI_REMOTE_WRITE";
	default:
		return "FI_REMOTE_READ";
	}
}

static struct buffer part_of(const struct region *region, const struct endpoint *endpoint,
			     uint64_t offset, size_t len, uint64_t access)
{
	const struct backing *backing = &region->backing;
	const char *use = name_of_access(access);
	if (!region->enabled || (region->endpoint && region->endpoint != endpoint))
		violation("%s on an MR that is not bound to this endpoint and enabled", use);
	if (!(region->access & access))
		violation("%s on an MR that was registered without that access", use);
	if (offset > backing->len || len > backing->len - offset)
		violation("%s of %zu bytes at offset %" PRId64 " is outside its MR of %zu bytes",
			  use, len, (int64_t)offset, backing->len);
	if (backing->pages && pages_were_unmapped(backing->pages))
		violation("%s on an MR whose memory has been unmapped since", use);
	if (backing->on_device && endpoint->p2p == FI_HMEM_P2P_DISABLED)
		violation("%s on device memory, though the endpoint has no P2P", use);
	if (backing->passes_for_host && access == FI_WRITE && len <= endpoint->inline_size)
		violation("a write of %zu bytes from a dmabuf would be copied with the CPU", len);
	return (struct buffer){backing->bytes + offset, len, region->key, backing->on_device};
}

struct buffer buffer_local(const struct endpoint *endpoint, struct iovec span, void *descriptor,
			   uint64_t access)
{
	const struct domain *domain = endpoint->domain;
	if (span.iov_len && !descriptor &&
	    bus_describe((uintptr_t)span.iov_base, 1).kind != BUS_HOST)
		violation("%s on device memory without a descriptor", name_of_access(access));
	if (!span.iov_len || (!descriptor && !(domain->mr_mode & FI_MR_LOCAL)))
		return (struct buffer){.base = span.iov_base, .len = span.iov_len};
	if (!descriptor)
		violation("%s without a descriptor, under FI_MR_LOCAL", name_of_access(access));
	const struct region *region =
		found(tfind(descriptor, &domain->regions_by_descriptor, by_descriptor));
	if (!region)
		violation("%s with a descriptor that is closed or of another domain",
			  name_of_access(access));
	return part_of(region, endpoint, (uintptr_t)span.iov_base - region->backing.name,
		       span.iov_len, access);
}

bool buffer_remote(const struct endpoint *endpoint, const struct header *request,
		   struct buffer *buffer)
{
	const struct domain *domain = endpoint->domain;
	uint64_t access = request->kind == KIND_WRITE ? FI_REMOTE_WRITE : FI_REMOTE_READ;
	*buffer = (struct buffer){0};
	if (!request->len)
		return true;
	if (request->key < domain->first_key || request->key >= domain->next_key)
		violation("%s with key %#" PRIx64 ", which this domain never gave out",
			  name_of_access(access), request->key);
	const struct region *region = region_with_key(domain, request->key);
	if (!region && !domain_revokes_keys(domain))
		violation("%s with the key of a closed MR, which this NIC might still honour",
			  name_of_access(access));
	if (!region)
		return false;
	uint64_t origin = domain->mr_mode & FI_MR_VIRT_ADDR ? region->backing.name : 0;
	*buffer = part_of(region, endpoint, request->remote - origin, request->len, access);
	return true;
}

void buffer_check_registered(const struct domain *domain, const struct buffer *buffer)
{
	if (buffer->key && !region_with_key(domain, buffer->key))
		violation("an MR was closed while a post still used its descriptor");
}

void buffer_read(const struct domain *domain, const struct buffer *buffer, void *to)
{
	buffer_check_registered(domain, buffer);
	if (buffer->len && buffer->on_device)
		bus_read((uintptr_t)buffer->base, to, buffer->len);
	else if (buffer->len)
		memcpy(to, buffer->base, buffer->len);
}

void buffer_write(const struct domain *domain, const struct buffer *buffer, const void *from,
		  size_t len)
{
	buffer_check_registered(domain, buffer);
	if (len && buffer->on_device)
		bus_write((uintptr_t)buffer->base, from, len);
	else if (len)
		memcpy(buffer->base, from, len);
}
