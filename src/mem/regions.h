/* Regions and windows: their keys and rights, and who still uses them. */
#ifndef FABRT_MEM_REGIONS_H
#define FABRT_MEM_REGIONS_H

#include "mem/devices.h"
#include "mem/nearness.h"
#include "runtime/op.h"
#include "runtime/ranges.h"
#include "wire/key.h"

/* A region, or a window on one. */
struct mem {
	struct device *device; /* NULL for host memory */
	struct key key;
	uint8_t *addr;
	size_t len;
	uint32_t rights;
	bool revoked;
	/* Its handle until it is revoked, its windows, local segments, and loans to peers. When the
	 * last goes, it is freed and its deregistration ends. */
	size_t holds;
	struct op *deregistration; /* made in advance, so that it cannot be refused */
	struct mem *parent;	   /* NULL for a region */
	struct mem *region;
	struct list windows; /* not yet revoked */
	struct list sibling;
	struct list exports; /* kept by src/rma */
	struct list mrs;     /* of a region */
	struct range range;  /* of a region, until it is revoked */
	bool is_staged;	     /* a region that no NIC reaches */
	uint8_t rail_count;  /* of a region; 0: it uses all */
	uint8_t rails[MAX_RAILS];
};

struct regions {
	struct loop *loop;
	struct rails *rails;
	struct table mems;
	struct range_index in_host, on_devices; /* by address; a dmabuf is in neither */
	struct devices devices;
	struct nearness nearness;
	/* Asks the peers that hold a loan of @mem to give it back. */
	void (*revoke_exports)(struct mem *mem);
};

void regions_open(struct regions *regions, struct loop *loop, struct rails *rails,
		  void (*revoke_exports)(struct mem *mem));
/* Nothing holds any of them any more. */
void regions_close(struct regions *regions);

int mem_register(struct regions *regions, const fabrt_region_t *region, const uint32_t *rails,
		 size_t rail_count, struct mem **made);
int mem_window(struct regions *regions, struct mem *of, uint64_t offset, size_t len,
	       uint32_t rights, struct mem **made);
void mem_deregister(struct regions *regions, struct mem *mem, const fabrt_op_t *options);

/* By handle. NULL, with the reason recorded, if that is stale. */
struct mem *mem_find(const struct regions *regions, fabrt_mem_t handle);
/* By a peer's key. NULL if that is wrong or revoked. */
struct mem *mem_find_key(const struct regions *regions, const struct key *key);
/* Any region that holds all @len bytes at @addr, or NULL. */
struct mem *mem_find_address(struct regions *regions, const void *addr, size_t len);

/* Whether the first or last of those bytes is on a device, where the CPU would fault. */
static inline bool mem_touches_device(const struct regions *regions, const void *addr, size_t len)
{
	uintptr_t first = (uintptr_t)addr, last = first + len - 1;
	const struct ranges *ranges = &regions->on_devices.ranges;
	return ranges->root && len > 0 &&
	       (ranges_find(ranges, first, first) || ranges_find(ranges, last, last));
}

/* Whether memory with @rights and @len allows an access: 0, -EACCES or -ERANGE. */
static inline int access_check(uint32_t rights, uint64_t len, uint32_t right, uint64_t offset,
			       uint64_t extent)
{
	if (!(rights & right))
		return -EACCES;
	return range_fits(offset, extent, len) ? 0 : -ERANGE;
}

static inline void mem_hold(struct mem *mem)
{
	mem->holds++;
}

void mem_release(struct regions *regions, struct mem *mem);

#endif
