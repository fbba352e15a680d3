/* A region or window, in host or device memory. Each of its bytes is used only once, for a buffer
 * or a window. */
#ifndef SIM_MODEL_REGION_H
#define SIM_MODEL_REGION_H

#include "model/buffer.h"
#include "model/operation.h"

struct region {
	struct node *node;
	struct region *parent;
	fabrt_mem_t mem;
	fabrt_key_t key;
	uint32_t rights;
	uint8_t *bytes;
	size_t len, used;
	struct list buffers;
	unsigned local_ops; /* operations with a buffer here and a callback to come */
	bool is_revoked;    /* fabrt_deregister was called on this or on a parent */
	bool is_reclaimed;
	bool is_on_device;
};

void region_register(struct node *node);
void region_add_window(struct node *node);
void region_deregister(struct node *node);
void regions_deregister_all(struct node *node);
/* Reclaims all regions of a node that has ended. */
void regions_reclaim(const struct node *node);

/* Picks one of the host's regions, usually a live one with room for @len. Returns NULL if there is
 * none. */
struct region *region_pick(const struct host *host, size_t len);
/* The length of the longest buffer that still fits. */
size_t region_room(const struct region *region);
/* The address by which the library knows @bytes, which lie in the region. */
uint8_t *region_address(const struct region *region, uint8_t *bytes);
/* Reserves @len bytes. Their offset is a multiple of 8 plus @skew, which must be below 8. */
uint64_t region_reserve(struct region *region, size_t len, unsigned skew);
/* Hands the buffer over to the library, at most until the region is reclaimed. Does nothing if the
 * region has been reclaimed and no peer can still reach it. */
void region_hand_over(struct region *region, struct buffer *buffer, uint64_t offset);

/* The part of a peer's memory that an operation targets. A range with a deliberate mistake must be
 * refused. */

struct remote_range {
	struct region *region;
	fabrt_key_t key;
	uint64_t offset;
	bool has_bad_key, has_bad_range;
	struct buffer buffer; /* stays poisoned if the range has a mistake */
};

/* range->buffer must be initialised, and may be shortened. Returns false if the remote host has no
 * room. */
bool remote_range_choose(struct remote_range *range, struct side *side, uint32_t right);

bool remote_range_explains(const struct remote_range *range, const struct side *side, int status);
bool remote_range_must_fail(const struct remote_range *range, const struct side *side);

#endif
