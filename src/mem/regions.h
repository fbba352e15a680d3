/* Regions and windows: their keys, rights and reference counts. */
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
	/* Of those, the rights that the region's mapping did not allow everywhere. This side's CPU
	 * serves each access that uses one, and first asks the kernel about the bytes concerned. */
	uint32_t unsure_rights;
	bool revoked;
	/* References: the handle until it is revoked, windows, local segments and exported rkeys.
	 * Releasing the last one frees the mem and completes its deregistration. */
	size_t holds;
	struct op *deregistration; /* allocated in advance, so deregistering cannot fail */
	struct mem *parent;	   /* NULL for a region */
	struct mem *region;
	struct list windows; /* not yet revoked */
	struct list sibling;
	struct list exports; /* exported rkeys; maintained by src/rma */
	struct list mrs;     /* a region's MRs */
	struct range range;  /* a region's node in a range index, until it is revoked */
	int memfd;	     /* of a region from mem_allocate, otherwise -1 */
	bool is_sealed;	     /* that memfd can be mapped only for reading */
	bool is_unpinned;    /* a region's: no rail that pins may register it */
	/* A region's. Its mapping is looked at when the region or a window first gets a right. */
	bool knows_protection, has_warned;
	uint8_t protection; /* the PROT_* bits that all of the region had then */
	uint8_t rail_count; /* a region's; 0: the region uses all rails */
	uint8_t rails[MAX_RAILS];
	uint8_t rails_tried;	/* a region's: how far pinning has got in its list of rails */
	struct list in_pinning; /* a region's; linked while rails are left to pin it */
};

/* Pinning that goes on in later turns of the loop, so that the loop can answer its peers. */
struct pinning {
	struct list regions;
	struct timer timer;
	uint64_t turn, time_left;  /* for pinning at once, while loop->now is @turn */
	void (*done)(void *owner); /* some region has left the list */
	void *owner;
};

struct regions {
	struct loop *loop;
	struct rails *rails;
	struct table mems;
	struct range_index in_host, on_devices; /* by address; a dmabuf is in neither */
	struct devices devices;
	struct nearness nearness;
	struct pinning pinning;
	/* Asks the peers that have imported an rkey of @mem to release it. */
	void (*revoke_exports)(struct mem *mem);
};

void regions_open(struct regions *regions, struct loop *loop, struct rails *rails,
		  void (*revoke_exports)(struct mem *mem));
/* No operation or peer may still refer to a region. */
void regions_close(struct regions *regions);

int mem_register(struct regions *regions, const fabrt_region_t *region, const uint32_t *rails,
		 size_t rail_count, struct mem **made);
/* Registers new memory, which is unmapped when the region is freed. */
int mem_allocate(struct regions *regions, size_t len, uint32_t rights, struct mem **made);
int mem_window(struct regions *regions, struct mem *of, uint64_t offset, size_t len,
	       uint32_t rights, struct mem **made);
void mem_deregister(struct regions *regions, struct mem *mem, const fabrt_op_t *options);

/* Returns NULL, and sets the error text, if the handle is stale. */
struct mem *mem_find(const struct regions *regions, fabrt_mem_t handle);
/* Returns NULL if the key, which comes from a peer, is wrong or revoked. */
struct mem *mem_find_key(const struct regions *regions, const struct key *key);
/* Returns any region that contains all @len bytes at @addr, or NULL. */
struct mem *mem_find_address(struct regions *regions, const void *addr, size_t len);

/* Returns whether any byte is in device memory, where a CPU access would fault. */
static inline bool mem_touches_device(const struct regions *regions, const void *addr, size_t len)
{
	uintptr_t first = (uintptr_t)addr, last = first + len - 1;
	const struct ranges *ranges = &regions->on_devices.ranges;
	return ranges->root && len > 0 && ranges_find_overlap(ranges, first, last);
}

/* Checks an access to memory that has @rights and @len. Returns 0, -EACCES or -ERANGE. */
static inline int access_check(uint32_t rights, uint64_t len, uint32_t right, uint64_t offset,
			       uint64_t extent)
{
	if (!(rights & right))
		return -EACCES;
	return range_fits(offset, extent, len) ? 0 : -ERANGE;
}

/* Returns -EACCES unless the mapping allows loads from these bytes now and, if @stores, stores. */
int mem_check_mapping(const struct mem *mem, bool stores, uint64_t offset, uint64_t extent);

/* Checks a peer's access through @key, and sets *found if the access is allowed. */
static inline int mem_check_access(const struct regions *regions, const struct key *key,
				   uint32_t right, bool stores, uint64_t offset, uint64_t extent,
				   struct mem **found)
{
	struct mem *mem = *found = mem_find_key(regions, key);
	int rc = mem ? access_check(mem->rights, mem->len, right, offset, extent) : -EACCES;
	if (rc == 0 && mem->unsure_rights & right)
		return mem_check_mapping(mem, stores, offset, extent);
	return rc;
}

static inline void mem_hold(struct mem *mem)
{
	mem->holds++;
}

/* Frees a mem that has no hold left. */
void mem_free(struct regions *regions, struct mem *mem);

static inline void mem_release(struct regions *regions, struct mem *mem)
{
	if (--mem->holds == 0)
		mem_free(regions, mem);
}

#endif
