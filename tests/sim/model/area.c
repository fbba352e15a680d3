#include "model/area.h"

#include "core/arena.h"
#include "core/dice.h"
#include "core/report.h"
#include "system/exposures.h"

#define ALL_RIGHTS (FABRT_REMOTE_READ | FABRT_REMOTE_WRITE | FABRT_REMOTE_ATOMIC)

/* Room for a skew, for alignment, and for some poison between neighbours. */
enum {
	MARGIN = 24
};

struct deregistration {
	struct job job;
	struct area *area;
};

size_t area_room(const struct area *area)
{
	return area->len - min_u64(area->len, area->used + MARGIN);
}

uint64_t area_reserve(struct area *area, size_t len, unsigned skew)
{
	uint64_t offset = area->used + skew;
	area->used = (offset + len + 8) / 8 * 8;
	return offset;
}

/* A peer that is gone with a NIC's keys is shut out only with the whole region. */
static bool is_within_reach(const struct area *area, const struct slice *slice)
{
	while (area->parent)
		area = area->parent;
	return !area->is_taken_back && slice->side && side_may_be_reached(slice->side);
}

void area_lend(struct area *area, struct slice *slice, uint64_t offset)
{
	if (area->is_taken_back && !is_within_reach(area, slice))
		return;
	slice_lend(slice, area->bytes + offset);
	list_append(&area->slices, &slice->in_area);
}

struct area *area_pick(const struct host *host, size_t len)
{
	bool stale_will_do = dice_percent(plan.mistake_chance);
	struct area *picked = NULL, *roomiest = NULL;
	for (unsigned i = 0, seen = 0; i < host->area_count; i++) {
		struct area *area = host->areas[i];
		/* The key of one that is being deregistered is the most interesting of all. */
		if ((area->is_taken_back && !stale_will_do) || area_room(area) < sizeof(uint64_t))
			continue;
		if (area_room(area) >= len && !dice_below(++seen))
			picked = area;
		if (!roomiest || area_room(area) > area_room(roomiest))
			roomiest = area;
	}
	return picked ? picked : roomiest;
}

/* ---- Making ---- */

static struct area *new_area(struct node *node, size_t len)
{
	if (node->host->area_count == COUNT_OF(node->host->areas))
		return NULL;
	struct area *area = arena_new(sizeof *area);
	area->node = node;
	area->len = len;
	area->rights =
		dice_percent(plan.mistake_chance) ? (uint32_t)dice_below(ALL_RIGHTS) : ALL_RIGHTS;
	list_init(&area->slices);
	return area;
}

static void add_area(struct area *area, int rc)
{
	struct node *node = area->node;
	TRACE("host %u: area %u has %zu bytes and rights %u%s: %s", node_host(node),
	      node->host->area_count, area->len, area->rights, area->parent ? ", as a window" : "",
	      status_name(rc));
	if (node_explains_refusal(node, rc))
		return;
	bool is_stale = area->parent && area->parent->is_revoked;
	CHECK(rc == (is_stale ? -ENOENT : 0), "a region or window gets %s", status_name(rc));
	if (rc < 0)
		return;
	CHECK(fabrt_key(node->rt, area->mem, &area->key) == 0, "a new region or window has no key");
	node->host->areas[node->host->area_count++] = area;
}

/* Some of the runtime's rails, in any order. Returns how many. */
static size_t choose_rails(const struct area *area, uint32_t rails[MAX_PLACES])
{
	unsigned host = node_host(area->node), width = gear_width(host, gear_best(host));
	unsigned places = 0;
	size_t count = 0;
	for (uint64_t tries = dice_between(1, width); tries > 0; tries--) {
		rails[count] = (uint32_t)dice_below(width);
		unsigned place = 1U << rails[count];
		count += !(places & place);
		places |= place;
	}
	TRACE("  on the rails 0x%x", places);
	exposures_confine(area->bytes, area->len, places);
	return count;
}

void area_register(struct node *node)
{
	struct area *area = new_area(node, KIB + plan.most_bytes * dice_between(1, 4));
	if (!area)
		return;
	area->bytes = arena_new_poisoned(area->len);
	fabrt_region_t region = {.addr = area->bytes, .len = area->len, .access = area->rights};
	uint32_t rails[MAX_PLACES];
	size_t count = dice_percent(40) ? choose_rails(area, rails) : 0;
	add_area(area, fabrt_register_on(node->rt, &region, rails, count, &area->mem));
}

void area_add_window(struct node *node)
{
	struct area *parent = area_pick(node->host, plan.most_bytes);
	if (!parent || parent->node != node)
		return;
	struct area *area = new_area(node, dice_between(0, area_room(parent) / 2));
	if (!area)
		return;
	uint64_t offset = area_reserve(parent, area->len, 0);
	area->parent = parent;
	area->bytes = parent->bytes + offset;
	add_area(area,
		 fabrt_window(node->rt, parent->mem, offset, area->len, area->rights, &area->mem));
}

/* ---- Ending ---- */

static bool is_within(const struct area *area, const struct area *whole)
{
	while (area && area != whole)
		area = area->parent;
	return area != NULL;
}

static void take_back(struct area *area)
{
	area->is_revoked = area->is_taken_back = true;
	list_each (node, &area->slices) {
		struct slice *slice = container_of(node, struct slice, in_area);
		if (!is_within_reach(area, slice))
			slice_take_back(slice);
	}
}

void areas_take_back(const struct node *node)
{
	for (unsigned i = 0; i < node->host->area_count; i++)
		take_back(node->host->areas[i]);
}

static void check_deregistered(struct job *job, const fabrt_result_t *result)
{
	(void)result;
	const struct host *host = job->node->host;
	const struct area *whole = container_of(job, struct deregistration, job)->area;
	for (unsigned i = 0; i < host->area_count; i++) {
		struct area *area = host->areas[i];
		if (!is_within(area, whole))
			continue;
		CHECK(area->local_jobs == 0, JOB " ends before a local operation on it",
		      JOB_OF(job));
		take_back(area);
	}
}

static bool is_stale(const struct job *job, int status)
{
	return status == -ENOENT &&
	       container_of(job, const struct deregistration, job)->area->is_revoked;
}

static void deregister(struct node *node, unsigned index)
{
	static const struct job_kind kind = {.name = "deregister",
					     .is_certain = true,
					     .explains_refusal = is_stale,
					     .check_end = check_deregistered};
	const struct host *host = node->host;
	struct area *area = host->areas[index];
	if (area->node != node)
		return;
	struct deregistration *made = job_new(sizeof *made, &kind, node, NULL);
	made->area = area;
	TRACE("host %u deregisters area %u", node_host(node), index);
	int rc = fabrt_deregister(node->rt, area->mem, &made->job.options);
	CHECK(rc == (area->is_revoked ? -ENOENT : 0), "a deregister gets %s", status_name(rc));
	job_submitted(&made->job, rc);
	for (unsigned i = 0; i < host->area_count; i++)
		host->areas[i]->is_revoked |= is_within(host->areas[i], area);
}

/* Mostly a recent one, so that some regions last. */
void area_deregister(struct node *node)
{
	unsigned last = node->host->area_count - 1;
	deregister(node, last - (unsigned)dice_scaled(last));
}

void areas_deregister_all(struct node *node)
{
	for (unsigned i = 0; i < node->host->area_count; i++)
		if (!node->host->areas[i]->is_revoked)
			deregister(node, i);
}
