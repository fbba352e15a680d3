#include "model/transfers.h"

#include <string.h>

#include "core/arena.h"
#include "core/report.h"
#include "core/rng.h"
#include "model/buffer.h"
#include "model/order.h"
#include "model/region.h"
#include "system/device.h"

enum {
	MAX_SEGMENTS = 40,
	MAX_PAGES = 4,
};

struct segment {
	struct buffer local;
	struct region *region; /* holds the local buffer until the callback; or NULL */
	struct remote_range range;
};

struct transfer {
	struct operation op;
	bool is_write;
	int notification_status;
	uint64_t submitted_at;
	size_t count;
	struct segment segments[];
};

static struct transfer *transfer_of(const struct operation *op)
{
	return container_of(op, struct transfer, op);
}

static const struct buffer *sink_of(const struct transfer *transfer, size_t index)
{
	const struct segment *segment = &transfer->segments[index];
	return transfer->is_write ? &segment->range.buffer : &segment->local;
}

static bool shows_effect(const struct operation *op)
{
	for (size_t i = 0; i < transfer_of(op)->count; i++)
		if (buffer_is_touched(sink_of(transfer_of(op), i)))
			return true;
	return false;
}

static bool is_complete(const struct operation *op)
{
	const struct transfer *transfer = transfer_of(op);
	for (size_t i = 0; i < transfer->count; i++) {
		const struct buffer *sink = sink_of(transfer, i);
		if (remote_range_must_fail(&transfer->segments[i].range, op->side) ||
		    !buffer_is_filled(sink) || device_awaits_sync(sink->bytes, sink->len))
			return false;
	}
	return true;
}

static bool explains(const struct operation *op, int status)
{
	for (size_t i = 0; i < transfer_of(op)->count; i++)
		if (remote_range_explains(&transfer_of(op)->segments[i].range, op->side, status))
			return true;
	return false;
}

/* ---- Ending ---- */

static void reclaim_local(struct operation *op)
{
	struct transfer *transfer = transfer_of(op);
	for (struct segment *at = transfer->segments; at < transfer->segments + transfer->count;
	     at++) {
		buffer_reclaim(&at->local);
		if (at->region)
			at->region->local_ops--;
		at->region = NULL;
	}
}

static void reclaim_remote(struct transfer *transfer)
{
	for (size_t i = 0; i < transfer->count; i++)
		buffer_reclaim(&transfer->segments[i].range.buffer);
}

/* A write can be cancelled or time out just after its notification has left. The notification then
 * reports success. */
static void check_notification_agrees(const struct transfer *transfer)
{
	const struct operation *op = &transfer->op;
	if (!op->ended || !op->is_notified)
		return;
	CHECK(transfer->notification_status == 0 || op->status < 0,
	      OP_FORMAT " succeeds, but its notification says %s", OP_ARGS(op),
	      status_name(transfer->notification_status));
	CHECK(transfer->notification_status < 0 || op->status == 0 || op->in_doubt,
	      OP_FORMAT " fails without doubt, but its notification says that it has landed",
	      OP_ARGS(op));
}

static void check_measures(const struct transfer *transfer, const fabrt_result_t *result)
{
	uint64_t bytes = 0;
	for (size_t i = 0; i < transfer->count; i++)
		bytes += transfer->segments[i].local.len;
	CHECK(result->bytes == (result->status == 0 ? bytes : 0), OP_FORMAT " reports %zu bytes",
	      OP_ARGS(&transfer->op), (size_t)result->bytes);
	CHECK(result->elapsed_ns <= (bytes >= 64 * KIB ? clock_now() - transfer->submitted_at : 0),
	      OP_FORMAT " reports too long a time", OP_ARGS(&transfer->op));
}

/* After the peer is dropped, pieces in flight may still land until the target's PEER_DOWN. And the
 * target may still fetch the source of a read that has been abandoned. */
static void check_end(struct operation *op, const fabrt_result_t *result)
{
	struct transfer *transfer = transfer_of(op);
	if (result->status == 0 ||
	    (transfer->is_write && (!result->in_doubt || side_is_open(op->side))))
		reclaim_remote(transfer);
	if (!operation_is_silent(op))
		check_measures(transfer, result);
	check_notification_agrees(transfer);
}

static struct transfer *find_notifying(struct side *side, uint64_t value)
{
	list_each (node, &side->ops) {
		struct operation *op = operation_in_side(node);
		if ((op->options.flags & FABRT_NOTIFY) && op->options.notify == value)
			return transfer_of(op);
	}
	report_failure("peer %u has no write with the notification %zu", side->number,
		       (size_t)value);
}

void transfers_check_notification(struct side *side, const fabrt_result_t *result)
{
	struct transfer *transfer = find_notifying(side->remote, result->value);
	struct operation *op = &transfer->op;
	tally("events", result->status ? "notify with a status" : "notify");
	CHECK(!op->is_notified, OP_FORMAT " is notified twice", OP_ARGS(op));
	op->is_notified = true;
	transfer->notification_status = result->status;
	reclaim_remote(transfer);
	CHECK(result->status < 0 || is_complete(op), OP_FORMAT " is notified before its last byte",
	      OP_ARGS(op));
	order_check_notifications(op);
	check_notification_agrees(transfer);
}

/* ---- Submitting ---- */

/* The local buffer is either unregistered or in a region. The segment names that region, or leaves
 * the library to look it up. */
static void prepare_local(struct transfer *transfer, struct segment *segment,
			  fabrt_segment_t *described)
{
	struct node *node = transfer->op.node;
	size_t len = segment->local.len;
	unsigned skew = (unsigned)rng_below(8);
	struct region *region = rng_percent(30) ? region_pick(node->host, len) : NULL;
	if (!region || region->is_revoked || region_room(region) < len || len == 0) {
		buffer_hand_over(&segment->local, arena_new_poisoned(skew + len) + skew);
		described->addr = segment->local.bytes;
		return;
	}
	region_hand_over(region, &segment->local, region_reserve(region, len, skew));
	described->addr = region_address(region, segment->local.bytes);
	if (region->parent || rng_percent(50))
		described->mem = region->mem;
	if (operation_is_silent(&transfer->op))
		return;
	segment->region = region;
	region->local_ops++;
}

static void add_segment(struct transfer *transfer, size_t len, fabrt_segment_t *described,
			fabrt_key_t *key)
{
	struct segment *segment = &transfer->segments[transfer->count];
	struct remote_range *range = &segment->range;
	const uint8_t *pattern = pattern_pick();
	buffer_init(&range->buffer, transfer->is_write ? BUFFER_SINK : BUFFER_SOURCE, len, pattern);
	if (!remote_range_choose(range, transfer->op.side,
				 transfer->is_write ? FABRT_REMOTE_WRITE : FABRT_REMOTE_READ))
		return;
	*key = range->key;
	*described =
		(fabrt_segment_t){.len = range->buffer.len, .key = key, .offset = range->offset};
	buffer_init(&segment->local, transfer->is_write ? BUFFER_SOURCE : BUFFER_SINK,
		    described->len, pattern);
	prepare_local(transfer, segment, described);

	transfer->count++;
}

static int call_library(const struct transfer *transfer, const fabrt_segment_t *segments)
{
	fabrt_t *rt = transfer->op.node->rt;
	fabrt_peer_t peer = transfer->op.side->peer;
	const fabrt_op_t *options = &transfer->op.options;
	if (transfer->count != 1 || segments->mem.id)
		return (transfer->is_write ? fabrt_writev : fabrt_readv)(rt, peer, segments,
									 transfer->count, options);
	if (transfer->is_write)
		return fabrt_write(rt, peer, segments->addr, segments->len, segments->key,
				   segments->offset, options);
	return fabrt_read(rt, peer, segments->addr, segments->len, segments->key, segments->offset,
			  options);
}

static size_t layer_length(const fabrt_strided_t *shape)
{
	return shape->page_count * shape->slice_count * shape->slice_size;
}

/* The pages of a layer interleave, so its slices are mostly not adjacent but fill one segment. */
static fabrt_strided_t choose_shape(void)
{
	fabrt_strided_t shape = {.page_count = rng_between(1, MAX_PAGES),
				 .slice_count = rng_between(1, 3)};
	shape.slice_size = max_u64(choose_length() / shape.page_count / shape.slice_count, 1);
	shape.local = (fabrt_layout_t){.page_stride = shape.slice_size,
				       .slice_stride = shape.page_count * shape.slice_size};
	return shape;
}

/* A range that is partly valid must change no byte, which only a single segment promises. */
static bool fits_shape(const struct transfer *transfer, const fabrt_strided_t *shape)
{
	for (size_t i = 0; i < transfer->count; i++)
		if (transfer->segments[i].local.len != layer_length(shape) ||
		    transfer->segments[i].range.has_bad_range)
			return false;
	return true;
}

static int call_strided(const struct transfer *transfer, const fabrt_segment_t *segments,
			fabrt_strided_t request)
{
	static fabrt_layer_t layers[MAX_SEGMENTS];
	static uint32_t pages[MAX_PAGES];
	const struct operation *op = &transfer->op;
	for (size_t i = 0; i < transfer->count; i++)
		layers[i] = (fabrt_layer_t){segments[i].mem, segments[i].addr, segments[i].key,
					    .offset = segments[i].offset};
	for (uint64_t i = 0, first = rng_below(request.page_count); i < request.page_count; i++)
		pages[i] = (uint32_t)((first + i) % request.page_count);
	request.layers = layers;
	request.layer_count = transfer->count;
	request.local.pages = pages;
	request.remote = request.local;
	tally("events", "strided request");
	int rc = (transfer->is_write ? fabrt_write_strided : fabrt_read_strided)(
		op->node->rt, op->side->peer, &request, &op->options);
	memset(layers, 0, sizeof layers);
	memset(pages, 0, sizeof pages);
	return rc;
}

static void submit(struct side *side, const struct operation_kind *kind)
{
	/* These are static and are wiped after the call, which shows whether the library has copied
	 * them. */
	static fabrt_segment_t segments[MAX_SEGMENTS];
	static fabrt_key_t keys[MAX_SEGMENTS];
	size_t wanted = rng_percent(70) ? 1 : rng_between(0, rng_percent(90) ? 8 : MAX_SEGMENTS);
	struct transfer *transfer = operation_new(
		sizeof *transfer + wanted * sizeof *transfer->segments, kind, side->node, side);
	transfer->is_write = kind->may_notify;
	transfer->submitted_at = clock_now();
	bool is_strided = rng_percent(15);
	fabrt_strided_t shape = choose_shape();
	for (size_t i = 0; i < wanted; i++)
		add_segment(transfer, is_strided ? layer_length(&shape) : choose_length(),
			    &segments[transfer->count], &keys[transfer->count]);
	if (transfer->count == 0 && wanted > 0)
		return;
	int rc = is_strided && fits_shape(transfer, &shape)
			 ? call_strided(transfer, segments, shape)
			 : call_library(transfer, segments);
	if (!operation_submitted(&transfer->op, rc)) {
		reclaim_remote(transfer);
		CHECK(!shows_effect(&transfer->op), "a transfer that is refused has had an effect");
	}
	memset(segments, 0, sizeof segments);
	memset(keys, 0, sizeof keys);
}

#define TRANSFER_KIND                                                                              \
	.is_queued = true, .shows_effect = shows_effect, .is_complete = is_complete,               \
	.explains_refusal = explains, .explains_failure = explains, .check_end = check_end,        \
	.reclaim = reclaim_local

void transfers_write(struct side *side)
{
	static const struct operation_kind kind = {
		.name = "write", .may_notify = true, TRANSFER_KIND};
	submit(side, &kind);
}

void transfers_read(struct side *side)
{
	static const struct operation_kind kind = {
		.name = "read", .has_local_effect = true, TRANSFER_KIND};
	submit(side, &kind);
}

/* ---- Atomics ---- */

/* A word of 4 bytes has digits of 4 bits, and one of 8 bytes digits of 8. */
enum {
	DIGITS = 8
};

struct counter {
	struct remote_range range;
	unsigned digits_taken;
};

struct addition {
	struct operation op;
	struct counter *counter;
	uint64_t one; /* the operand: 1 in this addition's digit */
	bool is_misaligned;
};

static const struct addition *addition_of(const struct operation *op)
{
	return container_of(op, const struct addition, op);
}

static uint64_t checked_word(const struct counter *counter)
{
	const struct buffer *buffer = &counter->range.buffer;
	uint64_t word = buffer_word(buffer);
	uint64_t ones = buffer->len == 4 ? 0x11111111 : UINT64_C(0x0101010101010101);
	CHECK(!(word & ~ones), "an atomic has been applied twice: its word is 0x%zx", (size_t)word);
	return word;
}

static bool is_applied(const struct operation *op)
{
	return checked_word(addition_of(op)->counter) & addition_of(op)->one;
}

static bool atomic_explains(const struct operation *op, int status)
{
	const struct addition *addition = addition_of(op);
	return (status == -EINVAL && addition->is_misaligned) ||
	       (status == -ENOTSUP && addition->counter->range.region->is_on_device) ||
	       remote_range_explains(&addition->counter->range, op->side, status);
}

static void check_atomic_end(struct operation *op, const fabrt_result_t *result)
{
	if (result->status < 0 || operation_is_silent(op))
		return;
	uint64_t earlier = checked_word(addition_of(op)->counter) & (addition_of(op)->one - 1);
	CHECK(result->value == earlier, OP_FORMAT " finds 0x%zx, not 0x%zx", OP_ARGS(op),
	      (size_t)result->value, (size_t)earlier);
}

static struct counter *choose_counter(struct side *side)
{
	if (side->counter && side->counter->digits_taken < DIGITS && rng_percent(90))
		return side->counter;
	struct counter *counter = arena_new(sizeof *counter);
	buffer_init(&counter->range.buffer, BUFFER_WORD, rng_percent(50) ? 4 : 8, NULL);
	side->counter =
		remote_range_choose(&counter->range, side, FABRT_REMOTE_ATOMIC) ? counter : NULL;
	return side->counter;
}

void atomics_add(struct side *side)
{
	static const struct operation_kind kind = {.name = "atomic",
						   .is_queued = true,
						   .is_ordered = true,
						   .shows_effect = is_applied,
						   .is_complete = is_applied,
						   .explains_refusal = atomic_explains,
						   .explains_failure = atomic_explains,
						   .check_end = check_atomic_end};
	struct counter *counter = choose_counter(side);
	if (!counter)
		return;
	const struct remote_range *range = &counter->range;
	uint32_t width = (uint32_t)range->buffer.len;
	struct addition *addition = operation_new(sizeof *addition, &kind, side->node, side);
	addition->counter = counter;
	addition->one = UINT64_C(1) << width * counter->digits_taken;
	addition->is_misaligned = !range->has_bad_range && rng_percent(config.mistake_chance / 2);
	fabrt_atomic_t what = {.kind = FABRT_ATOMIC_ADD, .width = width, .operand = addition->one};
	int rc = fabrt_atomic(side->node->rt, side->peer, &what, &range->key,
			      range->offset + addition->is_misaligned, &addition->op.options);
	counter->digits_taken += operation_submitted(&addition->op, rc);
}
