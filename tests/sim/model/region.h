/* A region or window. Its bytes are handed out once each, as slices and as windows. */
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
	unsigned local_ops; /* with a callback to come, whose buffers are here */
	bool is_revoked;    /* it, or what it is a window on, has been deregistered */
	bool is_reclaimed;
	bool is_on_device;
};

void region_register(struct node *node);
void region_add_window(struct node *node);
void region_deregister(struct node *node);
void regions_deregister_all(struct node *node);
/* The node has ended. */
void regions_reclaim(const struct node *node);

/* One of the host's: mostly one that is live and has room for @len. NULL if there is none. */
struct region *region_pick(const struct host *host, size_t len);
/* The longest slice that fits. */
size_t region_room(const struct region *region);
/* The address by which the library knows @bytes, which lie in the region. */
uint8_t *region_address(const struct region *region, uint8_t *bytes);
/* Sets @len bytes aside, at an offset that is aligned to 8 and then raised by @skew, below 8. */
uint64_t region_reserve(struct region *region, size_t len, unsigned skew);
/* Until the area is taken back, at the latest; so mostly not at all if it has been. */
void region_hand_over(struct region *region, struct buffer *buffer, uint64_t offset);

/* Where in a peer's memory an operation points, rightly or by a mistake that must be refused. */

struct remote_range {
	struct region *region;
	fabrt_key_t key;
	uint64_t offset;
	bool has_bad_key, has_bad_range;
	struct buffer buffer; /* never lent after a mistake */
};

/* The slice has been initialised, and may be shortened. False if the twin's host has no room. */
bool remote_range_choose(struct remote_range *range, struct side *side, uint32_t right);

bool remote_range_explains(const struct remote_range *range, const struct side *side, int status);
bool remote_range_must_fail(const struct remote_range *range, const struct side *side);

#endif
