#include "model/aim.h"

#include "core/dice.h"
#include "core/report.h"

static void make_mistake(struct aim *aim)
{
	size_t len = aim->slice.len;
	if (dice_percent(50)) {
		uint64_t bit = dice_below(8 * sizeof aim->key.bytes);
		aim->key.bytes[bit / 8] ^= 1 << bit % 8;
		aim->has_bad_key = true;
		return;
	}
	/* Its start is mostly in range, where a check that goes piece by piece would let it land.
	 */
	aim->offset = dice_percent(90) ? aim->area->len - len + 1 + dice_scaled(len)
				       : UINT64_MAX - dice_scaled(2 * len);
	aim->has_bad_range = true;
}

bool aim_choose(struct aim *aim, struct side *side, uint32_t right)
{
	struct slice *slice = &aim->slice;
	struct side *twin = side->twin;
	unsigned host = dice_percent(plan.mistake_chance / 3) ? (unsigned)dice_below(plan.hosts)
							      : twin->host;
	struct area *area = area_pick(&hosts[host], slice->len);
	if (!area)
		return false;
	slice->len = min_u64(slice->len, area_room(area));
	aim->area = area;
	aim->key = area->key;
	aim->offset = area_reserve(area, slice->len,
				   slice->role == SLICE_WORD ? 0 : (unsigned)dice_below(8));
	aim->has_bad_key = host != twin->host || !(area->rights & right);
	if (dice_percent(plan.mistake_chance / 2))
		make_mistake(aim);
	TRACE("  aims at %zu bytes at %zu on host %u%s%s%s", slice->len, (size_t)aim->offset, host,
	      aim->has_bad_key ? ", bad key" : "", aim->has_bad_range ? ", bad range" : "",
	      area->is_revoked ? ", revoked" : "");
	if (aim->has_bad_key || aim->has_bad_range || (twin->is_down && !twin->is_in_doubt))
		return true;
	slice->side = twin;
	area_lend(area, slice, aim->offset);
	list_append(&twin->exposed, &slice->in_side);
	return true;
}

/* A host that has restarted has keys of two runtimes about. */
static bool is_foreign(const struct aim *aim, const struct side *side)
{
	return aim->area->node != side->twin->node;
}

bool aim_explains(const struct aim *aim, const struct side *side, int status)
{
	if (status == -ERANGE)
		return aim->has_bad_range;
	return status == -EACCES &&
	       (aim->has_bad_key || aim->area->is_revoked || is_foreign(aim, side));
}

bool aim_must_fail(const struct aim *aim, const struct side *side)
{
	return aim->has_bad_key || aim->has_bad_range || is_foreign(aim, side);
}
