/* Which posts carry which flags, and how many doorbells that saves. */
#include <rdma/fabric.h>

#include "rails.h"

enum {
	LONG_BATCH = 4096,
	POSTS_FOR_A_DOORBELL = 12,
};

static void write_as_a_vector(const fabrt_segment_t *pages)
{
	assert_ok(writev_now(pages, LONG_BATCH));
}

static void write_one_by_one(const fabrt_segment_t *pages)
{
	for (const fabrt_segment_t *page = pages; page < pages + LONG_BATCH; page++)
		assert_ok(fabrt_write(pair.rt, pair.peer, page->addr, page->len, page->key,
				      page->offset, NULL));
	assert_ok(flush_now());
}

/* Probes and other frames count too. */
static void assert_saves_doorbells(void (*write_all)(const fabrt_segment_t *), const char *how,
				   const fabrt_segment_t *pages)
{
	uint64_t writes = total(local_nic, writes), doorbells = total(local_nic, doorbells);

	in_case("%s, on %u rails", how, count_rails(pair.rt));
	memset(pair.target_memory, 0, LONG_BATCH * (2 * PAGE));
	write_all(pages);
	assert_pages_landed(pages, LONG_BATCH);
	doorbells = total(local_nic, doorbells) - doorbells;
	cr_log_info("%s, %u rails, %s: %.2f writes for a doorbell", profile(), count_rails(pair.rt),
		    how, (double)LONG_BATCH / (double)doorbells);
	assert_equal(total(local_nic, writes) - writes, LONG_BATCH);
	assert_at_most(doorbells, LONG_BATCH / POSTS_FOR_A_DOORBELL);
}

static void assert_long_batches_save_doorbells(unsigned rails)
{
	const fabrt_segment_t *pages;

	rig_open(rails, rails, "");
	warm_up();
	pages = pages_new(LONG_BATCH);
	assert_saves_doorbells(write_as_a_vector, "a vector", pages);
	assert_saves_doorbells(write_one_by_one, "single writes", pages);
	for (unsigned rail = 0; rail < rails; rail++) {
		assert_equal(local_nic[rail].max_batch, 16);
		assert_equal(rail_counter(rail, "posts"), local_nic[rail].posts);
		/* The real verbs provider ignores FI_MORE, and the counter says so. */
		assert_equal(rail_counter(rail, "doorbells"), profile_is("verbs")
								      ? local_nic[rail].posts
								      : local_nic[rail].doorbells);
	}
	runtime_close(pair.rt);
}

Scenario(doorbells, a_long_batch_of_writes_rings_one_for_twelve_posts_at_most)
{
	use_roomy_queues();
	assert_long_batches_save_doorbells(1);
	assert_long_batches_save_doorbells(3);
}

Scenario(doorbells, reads_and_stripes_each_ring_their_own)
{
	rig_open(2, 2, "");
	assert_ok(readv_now(pages_new(64), 64));
	assert_equal(total(local_nic, reads), 64);
	assert_ok(write_now(registered_pattern(8 * MIB, 1), 8 * MIB, pair.key, 0));
	assert_at_least(total(local_nic, writes), 8);
	assert_equal(total(local_nic, flagged_reads), 0);
	assert_equal(total(local_nic, flagged_writes), 0);
}

static void write_pages_with(uint32_t flags, const fabrt_segment_t *pages, size_t count)
{
	struct outcome *wrote = outcome_with(flags);

	assert_ok(fabrt_writev(pair.rt, pair.peer, pages, count, &wrote->op));
	assert_ends(wrote, 0);
	assert_pages_landed(pages, count);
}

Scenario(doorbells, high_pps_sets_bit_60_only_on_efa_from_libfabric_2_6)
{
	bool is_efa = profile_is("efa") || profile_is("efa-direct");
	bool is_a_hint = is_efa && fi_version() >= FI_VERSION(2, 6);
	struct outcome *read = outcome_with(FABRT_HIGH_PPS);
	const fabrt_segment_t *pages;

	rig_open(2, 2, "");
	pages = pages_new(20);
	write_pages_with(FABRT_HIGH_PPS, pages, 20);
	assert_equal(total(local_nic, bit_60_writes), is_a_hint ? 20 : 0);
	write_pages_with(0, pages, 20);
	assert_equal(total(local_nic, writes), 40);
	assert_equal(total(local_nic, bit_60_writes), is_a_hint ? 20 : 0);
	/* The provider aborts if a read has the bit. */
	assert_ok(fabrt_readv(pair.rt, pair.peer, pages, 20, &read->op));
	assert_ends(read, 0);
	assert_equal(total(local_nic, reads), 20);
}

static void assert_steps_land(void)
{
	const size_t step = 64 * KIB, len = 5000;
	const fabrt_key_t *key = &target_register(MIB, MIB, ALL_RIGHTS)->key;
	uint8_t *source = registered_pattern(MIB, 1);
	uint8_t *wanted = buffer_new(3 * MIB);
	fabrt_segment_t segments[16];

	for (size_t i = 0; i < LENGTH(segments); i++) {
		segments[i] = (fabrt_segment_t){
			.addr = source + i * step, .len = len, .key = key, .offset = i * step};
		memcpy(wanted + MIB + i * step, source + i * step, len);
	}
	assert_ok(writev_now(segments, LENGTH(segments)));
	assert_bytes(pair.target_memory, wanted, 3 * MIB);
}

Scenario(doorbells, segments_under_one_land_at_their_own_offsets)
{
	use_roomy_queues();
	rig_open(1, 1, "");
	/* A connectionless link's first post is not batched. */
	assert_ok(write_now(registered_pattern(PAGE, 2), PAGE, pair.key, 4 * MIB));
	assert_steps_land();
	assert_equal(local_nic[0].writes, 1 + 16);
	assert_equal(local_nic[0].max_batch, 16);
}
