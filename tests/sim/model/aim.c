#include "model/aim.h"

#include "core/dice.h"
#include "core/report.h"

static void make_mistake(struct remote_range *range)
{
	size_t len = range->buffer.len;
	if (rng_percent(50)) {
		uint64_t bit = rng_below(8 * sizeof range->key.bytes);
		range->key.bytes[bit / 8] ^= 1 << bit % 8;
		range->has_bad_key = true;
		return;
	}
	/* Its start is mostly in range, where a check that goes piece by piece would let it land.
	 */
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
	TRACE("  aims at %zu bytes at %zu on host %u%s%s%s", buffer->len, (size_t)range->offset,
	      host, range->has_bad_key ? ", bad key" : "",
	      range->has_bad_range ? ", bad range" : "", region->is_revoked ? ", revoked" : "");
	if (range->has_bad_key || range->has_bad_range || (remote->is_down && !remote->is_in_doubt))
		return true;
	buffer->side = remote;
	region_hand_over(region, buffer, range->offset);
	list_append(&remote->remote_buffers, &buffer->in_side);
	return true;
}

/* A host that has restarted has keys of two runtimes about. */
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
