#include "rma/grants.h"

#include <sys/mman.h>
#include <unistd.h>

#include "runtime/log.h"
#include "runtime/memfd.h"

/* Peers must leave the process most of its 65,530 mappings and 128 TiB of addresses. */
#define MAX_MAPPINGS 8192
#define MAX_MAPPED_BYTES (UINT64_C(8) << 40)

int grant_pass(struct peer *peer, const struct mem *mem)
{
	struct link *link = peer->sharing.link;
	return link_ops(link)->pass_memory(link, mem->region->memfd,
					   (uint64_t)(mem->addr - mem->region->addr));
}

static uint64_t offset_in_page(uint64_t position)
{
	return position % (uint64_t)sysconf(_SC_PAGESIZE);
}

static int map(struct rma *rma, int fd, uint64_t offset, const struct record_rkey_reply *reply,
	       struct mapping *mapping)
{
	int64_t size = memfd_safe_size(fd);
	if (size < 0 || !range_fits(offset, reply->len, (uint64_t)size))
		return -EPROTO;
	if (rma->mappings == MAX_MAPPINGS || reply->len > MAX_MAPPED_BYTES - rma->mapped_bytes)
		return fail(-ENOMEM, "this runtime is at its limit of mappings");
	bool is_writable = reply->rights & FABRT_REMOTE_WRITE;
	uint64_t lead = offset_in_page(offset);
	uint8_t *pages = memfd_map(fd, offset - lead, lead + reply->len,
				   is_writable ? PROT_READ | PROT_WRITE : PROT_READ);
	if (!pages)
		return fail(-ENOMEM, "mmap has failed: %s", status_text(-errno));
	madvise(pages, lead + reply->len, MADV_DONTFORK);
	mapping->addr = pages + lead;
	mapping->len = reply->len;
	mapping->rights = reply->rights & (is_writable ? UINT32_MAX : FABRT_REMOTE_READ);
	rma->mappings++;
	rma->mapped_bytes += reply->len;
	return 0;
}

bool grant_map(struct peer *peer, const struct record_rkey_reply *reply, struct mapping *mapping)
{
	struct link *link = peer->sharing.link;
	uint64_t offset;
	if (!link)
		return false;
	int fd = link_ops(link)->take_memory(link, &offset);
	int rc = fd < 0 ? fail(fd, "cannot receive its memfd: %s", status_text(fd))
			: map(peer->rma->shared, fd, offset, reply, mapping);
	fd_close(fd);
	if (rc < 0 && rc != -EPROTO && !peer->rma->has_logged_unmapped) {
		peer->rma->has_logged_unmapped = true;
		log_line(&peer->loop->settings, LOG_WARN,
			 "some memory of peer %s is not mapped, so the peer serves each access: %s",
			 peer->address, error_text());
	}
	return rc != -EPROTO;
}

void grant_unmap(struct peer *peer, const struct mapping *mapping)
{
	struct rma *rma = peer->rma->shared;
	if (!mapping->addr)
		return;
	peer->sharing.recent_key = (fabrt_key_t){0};
	peer->sharing.recent = (struct mapping){0};
	uint64_t lead = offset_in_page((uintptr_t)mapping->addr);
	munmap(mapping->addr - lead, lead + mapping->len);
	rma->mappings--;
	rma->mapped_bytes -= mapping->len;
}
