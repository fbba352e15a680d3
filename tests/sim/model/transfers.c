#include "model/transfers.h"

#include <string.h>

#include "core/arena.h"
#include "core/dice.h"
#include "core/report.h"
#include "core/tally.h"
#include "model/aim.h"
#include "model/order.h"
#include "model/pattern.h"

enum {
	MAX_SEGMENTS = 40
};

struct segment {
	struct slice local;
	struct area *home; /* holds the local slice until the callback; or NULL */
	struct aim aim;
};

struct copy {
	struct job job;
	bool is_write;
	int notice_status;
	size_t count;
	struct segment segments[];
};

static struct copy *copy_of(const struct job *job)
{
	return container_of(job, struct copy, job);
}

static const struct slice *sink_of(const struct copy *copy, size_t index)
{
	const struct segment *segment = &copy->segments[index];
	return copy->is_write ? &segment->aim.slice : &segment->local;
}

static bool shows_effect(const struct job *job)
{
	for (size_t i = 0; i < copy_of(job)->count; i++)
		if (slice_is_touched(sink_of(copy_of(job), i)))
			return true;
	return false;
}

static bool is_complete(const struct job *job)
{
	const struct copy *copy = copy_of(job);
	for (size_t i = 0; i < copy->count; i++)
		if (aim_must_fail(&copy->segments[i].aim, job->side) ||
		    !slice_is_filled(sink_of(copy, i)))
			return false;
	return true;
}

static bool explains(const struct job *job, int status)
{
	for (size_t i = 0; i < copy_of(job)->count; i++)
		if (aim_explains(&copy_of(job)->segments[i].aim, job->side, status))
			return true;
	return false;
}

/* ---- Ending ---- */

static void take_back_local(struct job *job)
{
	struct copy *copy = copy_of(job);
	for (struct segment *at = copy->segments; at < copy->segments + copy->count; at++) {
		slice_take_back(&at->local);
		if (at->home)
			at->home->local_jobs--;
		at->home = NULL;
	}
}

static void take_back_remote(struct copy *copy)
{
	for (size_t i = 0; i < copy->count; i++)
		slice_take_back(&copy->segments[i].aim.slice);
}

/* A write that is given up just behind its notice fails too late for the notice to say so. */
static void check_notice_agrees(const struct copy *copy)
{
	const struct job *job = &copy->job;
	if (!job->ended || !job->is_notified)
		return;
	CHECK(copy->notice_status == 0 || job->status < 0, JOB " succeeds, but its notice says %s",
	      JOB_OF(job), status_name(copy->notice_status));
	CHECK(copy->notice_status < 0 || job->status == 0 || job->in_doubt,
	      JOB " fails without doubt, but its notice says that it has landed", JOB_OF(job));
}

/* Once the peer is dropped, pieces that have left may go on until the target's PEER_DOWN. */
static void check_end(struct job *job, const fabrt_result_t *result)
{
	struct copy *copy = copy_of(job);
	if (result->status == 0 || (copy->is_write && !result->in_doubt) || side_is_open(job->side))
		take_back_remote(copy);
	check_notice_agrees(copy);
}

static struct copy *find_notifying(struct side *side, uint64_t value)
{
	list_each (node, &side->jobs) {
		struct job *job = job_in_side(node);
		if ((job->options.flags & FABRT_NOTIFY) && job->options.notify == value)
			return copy_of(job);
	}
	report_failure("peer %u has no write with the notice %zu", side->number, (size_t)value);
}

void transfers_check_notice(struct side *side, const fabrt_result_t *result)
{
	struct copy *copy = find_notifying(side->twin, result->value);
	struct job *job = &copy->job;
	tally("events", result->status ? "notify with a status" : "notify");
	CHECK(!job->is_notified, JOB " is notified twice", JOB_OF(job));
	job->is_notified = true;
	copy->notice_status = result->status;
	take_back_remote(copy);
	CHECK(result->status < 0 || is_complete(job), JOB " is notified before its last byte",
	      JOB_OF(job));
	order_check_notices(job);
	check_notice_agrees(copy);
}

/* ---- Submitting ---- */

/* In no region; or in one, which the segment names or the library has to look up. */
static void lend_local(struct copy *copy, struct segment *segment, fabrt_segment_t *described)
{
	struct node *node = copy->job.node;
	size_t len = segment->local.len;
	unsigned skew = (unsigned)dice_below(8);
	struct area *area = dice_percent(30) ? area_pick(node->host, len) : NULL;
	if (!area || area->is_revoked || area_room(area) < len || len == 0) {
		slice_lend(&segment->local, arena_new_poisoned(skew + len) + skew);
		return;
	}
	area_lend(area, &segment->local, area_reserve(area, len, skew));
	if (area->parent || dice_percent(50))
		described->mem = area->mem;
	if (job_is_silent(&copy->job))
		return;
	segment->home = area;
	area->local_jobs++;
}

static void add_segment(struct copy *copy, fabrt_segment_t *described, fabrt_key_t *key)
{
	struct segment *segment = &copy->segments[copy->count];
	struct aim *aim = &segment->aim;
	const uint8_t *pattern = pattern_pick();
	slice_init(&aim->slice, copy->is_write ? SLICE_SINK : SLICE_SOURCE, plan_length(), pattern);
	if (!aim_choose(aim, copy->job.side,
			copy->is_write ? FABRT_REMOTE_WRITE : FABRT_REMOTE_READ))
		return;
	*key = aim->key;
	*described = (fabrt_segment_t){.len = aim->slice.len, .key = key, .offset = aim->offset};
	slice_init(&segment->local, copy->is_write ? SLICE_SOURCE : SLICE_SINK, described->len,
		   pattern);
	lend_local(copy, segment, described);
	described->addr = segment->local.bytes;
	copy->count++;
}

static int call_library(const struct copy *copy, const fabrt_segment_t *segments)
{
	fabrt_t *rt = copy->job.node->rt;
	fabrt_peer_t peer = copy->job.side->peer;
	const fabrt_op_t *op = &copy->job.options;
	if (copy->count != 1 || segments->mem.id)
		return (copy->is_write ? fabrt_writev : fabrt_readv)(rt, peer, segments,
								     copy->count, op);
	if (copy->is_write)
		return fabrt_write(rt, peer, segments->addr, segments->len, segments->key,
				   segments->offset, op);
	return fabrt_read(rt, peer, segments->addr, segments->len, segments->key, segments->offset,
			  op);
}

static void submit(struct side *side, const struct job_kind *kind)
{
	/* Static, so that wiping them shows whether the library has copied them. */
	static fabrt_segment_t segments[MAX_SEGMENTS];
	static fabrt_key_t keys[MAX_SEGMENTS];
	size_t wanted = dice_percent(70) ? 1 : dice_between(0, dice_percent(90) ? 8 : MAX_SEGMENTS);
	struct copy *copy =
		job_new(sizeof *copy + wanted * sizeof *copy->segments, kind, side->node, side);
	copy->is_write = kind->may_notify;
	for (size_t i = 0; i < wanted; i++)
		add_segment(copy, &segments[copy->count], &keys[copy->count]);
	if (copy->count == 0 && wanted > 0)
		return;
	if (!job_submitted(&copy->job, call_library(copy, segments))) {
		take_back_remote(copy);
		CHECK(!shows_effect(&copy->job), "a transfer that is refused has had an effect");
	}
	memset(segments, 0, sizeof segments);
	memset(keys, 0, sizeof keys);
}

#define TRANSFER_KIND                                                                              \
	.is_queued = true, .shows_effect = shows_effect, .is_complete = is_complete,               \
	.explains_refusal = explains, .explains_failure = explains, .check_end = check_end,        \
	.take_back = take_back_local

void transfers_write(struct side *side)
{
	static const struct job_kind kind = {.name = "write", .may_notify = true, TRANSFER_KIND};
	submit(side, &kind);
}

void transfers_read(struct side *side)
{
	static const struct job_kind kind = {.name = "read", .spares_peer = true, TRANSFER_KIND};
	submit(side, &kind);
}
