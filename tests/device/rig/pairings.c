#include "pairings.h"

#include <rdma/fabric.h>

struct pairing *pairings;
size_t pairing_count;

static const char *pairing_name(const struct pairing *pairing)
{
	return text_new("%s %s %s", kind_name(pairing->local->kind),
			pairing->is_write ? "writes to" : "reads from",
			kind_name(pairing->remote->kind));
}

bool pairing_enter(const struct pairing *pairing)
{
	if (pairing == pairings + pairing_count)
		return false;
	in_case("%s", pairing_name(pairing));
	return true;
}

static void add_pairing(struct mr *from, struct mr *to, const uint8_t *pattern, size_t slot)
{
	bool is_write = from->side == LOCAL;

	pairings[pairing_count++] = (struct pairing){
		.local = is_write ? from : to,
		.remote = is_write ? to : from,
		.from = from,
		.to = to,
		.is_write = is_write,
		.pattern = pattern,
		.slot = slot,
	};
}

/* An MR holds its pattern first, and then one slot for each MR of the other side. */
void pairings_make(const enum kind *kinds, size_t count, size_t longest)
{
	const size_t stride = longest + 3 * MARGIN;
	const uint8_t *patterns = pattern_new(stride + 2 * count, 1);
	struct mr *mrs[2 * KINDS];

	for (size_t i = 0; i < 2 * count; i++) {
		mrs[i] = mr_new(i % 2 ? REMOTE : LOCAL, kinds[i / 2], (1 + count) * stride);
		mr_store(mrs[i], 0, patterns + i, stride);
	}
	pairings = buffer_new(2 * count * count * sizeof(*pairings));
	pairing_count = 0;
	for (size_t from = 0; from < 2 * count; from++)
		for (size_t to = 1 - from % 2; to < 2 * count; to += 2)
			add_pairing(mrs[from], mrs[to], patterns + from, (1 + from / 2) * stride);
}

void pairings_open(size_t longest)
{
	static const enum kind kinds[] = {HOST, CUDA, GAUDI, DMABUF};

	sides_open();
	pairings_make(kinds, is_on_standins() ? LENGTH(kinds) : 2, longest);
}

static size_t source_offset(size_t len)
{
	return len % MARGIN;
}

fabrt_segment_t pairing_segment(const struct pairing *pairing, size_t len)
{
	size_t from = source_offset(len), to = pairing->slot + MARGIN;

	return segment_of(pairing->local, pairing->is_write ? from : to, len, &pairing->remote->key,
			  pairing->is_write ? to : from);
}

void pairing_clear(const struct pairing *pairing, size_t len)
{
	mr_fill(pairing->to, pairing->slot, len + 2 * MARGIN, POISON);
}

struct outcome *pairing_start(struct pairing *pairing, size_t len, uint32_t flags)
{
	pairing->outcome = outcome_with(flags);
	pairing->outcome->op.notify = len;
	assert_ok(segment_submit(pairing->is_write, pairing_segment(pairing, len),
				 &pairing->outcome->op));
	return pairing->outcome;
}

void pairing_watch(const struct pairing *pairing, size_t len)
{
	shared->watched = (struct stretch){pairing->remote->index, pairing->slot + MARGIN, len};
}

uint64_t pairing_digest(const struct pairing *pairing, size_t len)
{
	return digest_of(pairing->pattern + source_offset(len), len);
}

void assert_moved(const struct pairing *pairing, size_t len)
{
	const uint8_t *frame = mr_load(pairing->to, pairing->slot, len + 2 * MARGIN);

	assert_filled(frame, MARGIN, POISON);
	assert_bytes(frame + MARGIN, pairing->pattern + source_offset(len), len);
	assert_filled(frame + MARGIN + len, MARGIN, POISON);
}

void assert_untouched(const struct pairing *pairing, size_t len)
{
	assert_filled(mr_load(pairing->to, pairing->slot, len + 2 * MARGIN), len + 2 * MARGIN,
		      POISON);
}

void assert_moves(struct pairing *pairing, size_t len)
{
	in_case("%s, %zu bytes", pairing_name(pairing), len);
	pairing_clear(pairing, len);
	assert_ends(pairing_start(pairing, len, 0), 0);
	assert_moved(pairing, len);
}

bool is_on_standins(void)
{
	return !variant_is("DEVICE_GPU", "real");
}

bool goes_direct(enum kind kind)
{
	bool needs_dmabuf = kind == GAUDI || kind == DMABUF || variant_is("STRICT_NO_SDKS", "1") ||
			    !variant_is("STRICT_HMEM", "1");

	return variant_is("DEVICE_PATH", "direct") && kind != CUDA_MANAGED &&
	       (!needs_dmabuf ||
		(fi_version() >= FI_VERSION(1, 20) && !variant_is("STRICT_PROFILE", "cxi")));
}

void need_dmabufs(void)
{
	if (!goes_direct(DMABUF))
		cr_skip_test("libfabric registers no dmabuf before 1.20");
}

static bool is_host(enum kind kind)
{
	return kind == HOST || kind == CUDA_PINNED_HOST;
}

static bool has_driver(enum kind kind)
{
	return !is_host(kind) && kind != DMABUF;
}

static void assert_copied(const struct mr *mr, uint64_t before, size_t len)
{
	if (is_on_standins())
		assert_equal(boards[mr->side]->bytes_copied - before,
			     has_driver(mr->kind) ? len : 0);
}

void assert_moves_by(struct pairing *pairing, size_t len, bool direct)
{
	uint64_t native = counter(pair.rt, "ops.native");
	uint64_t emulated = counter(pair.rt, "ops.emulated");
	uint64_t copied_locally = boards[LOCAL]->bytes_copied;
	uint64_t copied_remotely = boards[REMOTE]->bytes_copied;

	assert_moves(pairing, len);
	assert_copied(pairing->local, copied_locally, direct ? 0 : len);
	assert_copied(pairing->remote, copied_remotely, direct ? 0 : len);
	/* Between hosts, size and provider decide. */
	if (len == 0 || (is_host(pairing->local->kind) && is_host(pairing->remote->kind)))
		return;
	assert_equal(counter(pair.rt, "ops.native") - native, direct);
	assert_equal(counter(pair.rt, "ops.emulated") - emulated, !direct);
}
