#include "model/region.h"

#include "core/arena.h"
#include "core/report.h"
#include "core/rng.h"
#include "system/device.h"
#include "system/mr.h"

#define ALL_RIGHTS (FABRT_REMOTE_READ | FABRT_REMOTE_WRITE | FABRT_REMOTE_ATOMIC)

/* Room for a misalignment, for padding, and for some poison between adjacent buffers. */
enum {
	MARGIN = 24
};

struct deregistration {
	struct operation op;
	struct region *region;
};

size_t region_room(const struct region *region)
{
	return region->len - min_u64(region->len, region->used + MARGIN);
}

uint8_t *region_address(const struct region *region, uint8_t *bytes)
{
	return region->is_on_device ? device_address(bytes) : bytes;
}

uint64_t region_reserve(struct region *region, size_t len, unsigned skew)
{
	uint64_t offset = region->used + skew;
	region->used = (offset + len + 8) / 8 * 8;
	return offset;
}

/* A dropped peer that still holds an rkey loses access only when the whole region is
 * deregistered. */
static bool is_within_reach(const struct region *region, const struct buffer *buffer)
{
	while (region->parent)
		region = region->parent;
	return !region->is_reclaimed && buffer->side && side_may_be_reached(buffer->side);
}

void region_hand_over(struct region *region, struct buffer *buffer, uint64_t offset)
{
	if (region->is_reclaimed && !is_within_reach(region, buffer))
		return;
	buffer_hand_over(buffer, region->bytes + offset);
	list_append(&region->buffers, &buffer->in_region);
}

struct region *region_pick(const struct host *host, size_t len)
{
	bool allow_stale = rng_percent(config.mistake_chance);
	struct region *picked = NULL, *emptiest = NULL;
	for (unsigned i = 0, seen = 0; i < host->region_count; i++) {
		struct region *region = host->regions[i];
		/* A region that is still being deregistered stays a candidate, because its key
		 * races with the deregistration. */
		if ((region->is_reclaimed && !allow_stale) ||
		    region_room(region) < sizeof(uint64_t))
			continue;
		if (region_room(region) >= len && !rng_below(++seen))
			picked = region;
		if (!emptiest || region_room(region) > region_room(emptiest))
			emptiest = region;
	}
	return picked ? picked : emptiest;
}

/* ---- Registering ---- */

static struct region *new_region(struct node *node, size_t len)
{
	if (node->host->region_count == COUNT_OF(node->host->regions))
		return NULL;
	struct region *region = arena_new(sizeof *region);
	region->node = node;
	region->len = len;
	region->rights =
		rng_percent(config.mistake_chance) ? (uint32_t)rng_below(ALL_RIGHTS) : ALL_RIGHTS;
	list_init(&region->buffers);
	return region;
}

static void add_region(struct region *region, int rc)
{
	struct node *node = region->node;
	TRACE("host %u: region %u has %zu bytes and rights %u%s%s: %s", node_host(node),
	      node->host->region_count, region->len, region->rights,
	      region->parent ? ", as a window" : "", region->is_on_device ? ", on the device" : "",
	      status_name(rc));
	if (node_explains_refusal(node, rc))
		return;
	bool is_stale = region->parent && region->parent->is_revoked;
	CHECK(rc == (is_stale ? -ENOENT : 0), "a region or window gets %s", status_name(rc));
	if (rc < 0)
		return;
	CHECK(fabrt_key(node->rt, region->mem, &region->key) == 0,
	      "a new region or window has no key");
	node->host->regions[node->host->region_count++] = region;
}

/* Chooses some of the runtime's rails, in any order. Returns how many. */
static size_t choose_rails(const struct region *region, uint32_t rails[MAX_HOST_RAILS])
{
	unsigned host = node_host(region->node), width = rail_count(host, best_provider(host));
	unsigned rail_mask = 0;
	size_t count = 0;
	for (uint64_t tries = rng_between(1, width); tries > 0; tries--) {
		rails[count] = (uint32_t)rng_below(width);
		unsigned index = 1U << rails[count];
		count += !(rail_mask & index);
		rail_mask |= index;
	}
	TRACE("  on the rails 0x%x", rail_mask);
	mrs_restrict(region_address(region, region->bytes), region->len, rail_mask);
	return count;
}

void region_register(struct node *node)
{
	struct region *region = new_region(node, KIB + config.max_length * rng_between(1, 4));
	if (!region)
		return;
	region->bytes = arena_new_poisoned(region->len);
	region->is_on_device = rng_percent(config.device_chance);
	fabrt_region_t described = {.addr = region_address(region, region->bytes),
				    .len = region->len,
				    .access = region->rights};
	uint32_t rails[MAX_HOST_RAILS];
	size_t count = rng_percent(40) ? choose_rails(region, rails) : 0;
	add_region(region, fabrt_register_on(node->rt, &described, rails, count, &region->mem));
}

void region_add_window(struct node *node)
{
	struct region *parent = region_pick(node->host, config.max_length);
	if (!parent || parent->node != node)
		return;
	struct region *region = new_region(node, rng_between(0, region_room(parent) / 2));
	if (!region)
		return;
	uint64_t offset = region_reserve(parent, region->len, 0);
	region->parent = parent;
	region->is_on_device = parent->is_on_device;
	region->bytes = parent->bytes + offset;
	add_region(region, fabrt_window(node->rt, parent->mem, offset, region->len, region->rights,
					&region->mem));
}

/* ---- Deregistering ---- */

static bool is_within(const struct region *region, const struct region *whole)
{
	while (region && region != whole)
		region = region->parent;
	return region != NULL;
}

static void reclaim(struct region *region)
{
	region->is_revoked = region->is_reclaimed = true;
	list_each (node, &region->buffers) {
		struct buffer *buffer = container_of(node, struct buffer, in_region);
		if (!is_within_reach(region, buffer))
			buffer_reclaim(buffer);
	}
}

void regions_reclaim(const struct node *node)
{
	for (unsigned i = 0; i < node->host->region_count; i++)
		reclaim(node->host->regions[i]);
}

static void check_deregistered(struct operation *op, const fabrt_result_t *result)
{
	(void)result;
	const struct host *host = op->node->host;
	const struct region *whole = container_of(op, struct deregistration, op)->region;
	for (unsigned i = 0; i < host->region_count; i++) {
		struct region *region = host->regions[i];
		if (!is_within(region, whole))
			continue;
		CHECK(region->local_ops == 0, OP_FORMAT " ends before a local operation on it",
		      OP_ARGS(op));
		reclaim(region);
	}
}

static bool is_stale(const struct operation *op, int status)
{
	return status == -ENOENT &&
	       container_of(op, const struct deregistration, op)->region->is_revoked;
}

static void deregister(struct node *node, unsigned index)
{
	static const struct operation_kind kind = {.name = "deregister",
						   .is_uncancellable = true,
						   .explains_refusal = is_stale,
						   .check_end = check_deregistered};
	const struct host *host = node->host;
	struct region *region = host->regions[index];
	if (region->node != node)
		return;
	struct deregistration *made = operation_new(sizeof *made, &kind, node, NULL);
	made->region = region;
	TRACE("host %u deregisters region %u", node_host(node), index);
	int rc = fabrt_deregister(node->rt, region->mem, &made->op.options);
	CHECK(rc == (region->is_revoked ? -ENOENT : 0), "a deregister gets %s", status_name(rc));
	operation_submitted(&made->op, rc);
	for (unsigned i = 0; i < host->region_count; i++)
		host->regions[i]->is_revoked |= is_within(host->regions[i], region);
}

/* Usually deregisters a recent region, so that some regions last. */
void region_deregister(struct node *node)
{
	unsigned last = node->host->region_count - 1;
	deregister(node, last - (unsigned)rng_scaled(last));
}

void regions_deregister_all(struct node *node)
{
	for (unsigned i = 0; i < node->host->region_count; i++)
		if (!node->host->regions[i]->is_revoked)
			deregister(node, i);
}

/* ---- Remote ranges ---- */

static void make_mistake(struct remote_range *range)
{
	size_t len = range->buffer.len;
	if (rng_percent(50)) {
		uint64_t bit = rng_below(8 * sizeof range->key.bytes);
		range->key.bytes[bit / 8] ^= 1 << bit % 8;
		range->has_bad_key = true;
		return;
	}
	/* The start is usually in range. A library that checked piece by piece would let the first
	 * pieces land. */
	range->offset = rng_percent(90) ? range->region->len - len + 1 + rng_scaled(len)
					: UINT64_MAX - rng_scaled(2 * len);
	range->has_bad_range = true;
}

bool remote_range_choose(struct remote_range *range, struct side *side, uint32_t right)
{
	struct buffer *buffer = &range->buffer;
	struct side *remote = side->remote;
	unsigned host = rng_percent(config.mistake_chance / 3) ? (unsigned)rng_below(config.hosts)
							       : remote->host;
	struct region *region = region_pick(&hosts[host], buffer->len);
	if (!region)
		return false;
	buffer->len = min_u64(buffer->len, region_room(region));
	range->region = region;
	range->key = region->key;
	range->offset = region_reserve(region, buffer->len,
				       buffer->role == BUFFER_WORD ? 0 : (unsigned)rng_below(8));
	range->has_bad_key = host != remote->host || !(region->rights & right);
	if (rng_percent(config.mistake_chance / 2))
		make_mistake(range);
	TRACE("  targets %zu bytes at %zu on host %u%s%s%s", buffer->len, (size_t)range->offset,
	      host, range->has_bad_key ? ", bad key" : "",
	      range->has_bad_range ? ", bad range" : "", region->is_revoked ? ", revoked" : "");
	if (range->has_bad_key || range->has_bad_range || (remote->is_down && !remote->is_in_doubt))
		return true;
	buffer->side = remote;
	region_hand_over(region, buffer, range->offset);
	list_append(&remote->remote_buffers, &buffer->in_side);
	return true;
}

/* After a host restarts, the keys of its earlier runtime are still in use. */
static bool is_foreign(const struct remote_range *range, const struct side *side)
{
	return range->region->node != side->remote->node;
}

bool remote_range_explains(const struct remote_range *range, const struct side *side, int status)
{
	if (status == -ERANGE)
		return range->has_bad_range;
	return status == -EACCES &&
	       (range->has_bad_key || range->region->is_revoked || is_foreign(range, side));
}

bool remote_range_must_fail(const struct remote_range *range, const struct side *side)
{
	return range->has_bad_key || range->has_bad_range || is_foreign(range, side);
}
