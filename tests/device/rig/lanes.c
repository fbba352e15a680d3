#include "lanes.h"

#include <rdma/fabric.h>

struct lane *lanes;
size_t lane_count;

static const char *lane_name(const struct lane *lane)
{
	return text_new("%s %s %s", kind_name(lane->here->kind),
			lane->is_write ? "writes to" : "reads from", kind_name(lane->there->kind));
}

bool lane_enter(const struct lane *lane)
{
	if (lane == lanes + lane_count)
		return false;
	in_case("%s", lane_name(lane));
	return true;
}

static void add_lane(struct site *from, struct site *to, const uint8_t *pattern, size_t slot)
{
	bool is_write = from->side == HERE;

	lanes[lane_count++] = (struct lane){
		.here = is_write ? from : to,
		.there = is_write ? to : from,
		.from = from,
		.to = to,
		.is_write = is_write,
		.pattern = pattern,
		.slot = slot,
	};
}

/* A site has its pattern first, and then a slot for each site of the other side. */
void lanes_make(const enum kind *kinds, size_t count, size_t longest)
{
	const size_t stride = longest + 3 * MARGIN;
	const uint8_t *patterns = pattern_new(stride + 2 * count, 1);
	struct site *sites[2 * KINDS];

	for (size_t i = 0; i < 2 * count; i++) {
		sites[i] = site_new(i % 2 ? THERE : HERE, kinds[i / 2], (1 + count) * stride);
		site_store(sites[i], 0, patterns + i, stride);
	}
	lanes = buffer_new(2 * count * count * sizeof(*lanes));
	lane_count = 0;
	for (size_t from = 0; from < 2 * count; from++)
		for (size_t to = 1 - from % 2; to < 2 * count; to += 2)
			add_lane(sites[from], sites[to], patterns + from, (1 + from / 2) * stride);
}

void lanes_open(size_t longest)
{
	static const enum kind kinds[] = {HOST, CUDA, GAUDI, DMABUF};

	sides_open();
	lanes_make(kinds, is_on_standins() ? LENGTH(kinds) : 2, longest);
}

static size_t source_offset(size_t len)
{
	return len % MARGIN;
}

fabrt_segment_t lane_segment(const struct lane *lane, size_t len)
{
	size_t from = source_offset(len), to = lane->slot + MARGIN;

	return segment_of(lane->here, lane->is_write ? from : to, len, &lane->there->key,
			  lane->is_write ? to : from);
}

void lane_clear(const struct lane *lane, size_t len)
{
	site_fill(lane->to, lane->slot, len + 2 * MARGIN, POISON);
}

struct outcome *lane_start(struct lane *lane, size_t len, uint32_t flags)
{
	lane->outcome = outcome_with(flags);
	lane->outcome->op.notify = len;
	assert_ok(segment_submit(lane->is_write, lane_segment(lane, len), &lane->outcome->op));
	return lane->outcome;
}

void lane_watch(const struct lane *lane, size_t len)
{
	shared->watched = (struct stretch){lane->there->index, lane->slot + MARGIN, len};
}

uint64_t lane_digest(const struct lane *lane, size_t len)
{
	return digest_of(lane->pattern + source_offset(len), len);
}

void assert_moved(const struct lane *lane, size_t len)
{
	const uint8_t *frame = site_load(lane->to, lane->slot, len + 2 * MARGIN);

	assert_filled(frame, MARGIN, POISON);
	assert_bytes(frame + MARGIN, lane->pattern + source_offset(len), len);
	assert_filled(frame + MARGIN + len, MARGIN, POISON);
}

void assert_untouched(const struct lane *lane, size_t len)
{
	assert_filled(site_load(lane->to, lane->slot, len + 2 * MARGIN), len + 2 * MARGIN, POISON);
}

void assert_moves(struct lane *lane, size_t len)
{
	in_case("%s, %zu bytes", lane_name(lane), len);
	lane_clear(lane, len);
	assert_ends(lane_start(lane, len, 0), 0);
	assert_moved(lane, len);
}

bool is_on_standins(void)
{
	return !variant_is("DEVICE_GPU", "real");
}

bool goes_direct(enum kind kind)
{
	bool needs_dmabuf = kind == GAUDI || kind == DMABUF;

	return variant_is("DEVICE_PATH", "direct") && kind != CUDA_MANAGED &&
	       (!needs_dmabuf ||
		(fi_version() >= FI_VERSION(1, 20) && !variant_is("STRICT_PROFILE", "cxi")));
}

static bool is_host(enum kind kind)
{
	return kind == HOST || kind == CUDA_PINNED_HOST;
}

static bool has_driver(enum kind kind)
{
	return !is_host(kind) && kind != DMABUF;
}

static void assert_copied(const struct site *site, uint64_t before, size_t len)
{
	if (is_on_standins())
		assert_equal(boards[site->side]->bytes_copied - before,
			     has_driver(site->kind) ? len : 0);
}

void assert_moves_by(struct lane *lane, size_t len, bool direct)
{
	uint64_t native = counter(pair.rt, "ops.native");
	uint64_t emulated = counter(pair.rt, "ops.emulated");
	uint64_t copied_here = boards[HERE]->bytes_copied;
	uint64_t copied_there = boards[THERE]->bytes_copied;

	assert_moves(lane, len);
	assert_copied(lane->here, copied_here, direct ? 0 : len);
	assert_copied(lane->there, copied_there, direct ? 0 : len);
	/* Between hosts, size and provider decide. */
	if (len == 0 || (is_host(lane->here->kind) && is_host(lane->there->kind)))
		return;
	assert_equal(counter(pair.rt, "ops.native") - native, direct);
	assert_equal(counter(pair.rt, "ops.emulated") - emulated, !direct);
}
