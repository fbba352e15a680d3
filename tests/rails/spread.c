/* How transfers are cut up, merged and shared out among the rails. */
#include "rails.h"

#define STRIPED_FROM (128 * KIB)

static void open_warm(unsigned rails)
{
	use_profile("efa");
	use_roomy_queues();
	rig_open(rails, rails, "");
	warm_up();
	for (unsigned i = 0; i < rails; i++)
		local_nic[i].writes = 0;
}

Scenario(spread, transfers_are_striped_from_128_kib)
{
	uint8_t *source, *fetched;

	open_warm(2);
	source = registered_pattern(STRIPED_FROM, 1);
	fetched = registered_pattern(STRIPED_FROM, 2);
	assert_ok(write_now(source, STRIPED_FROM, pair.key, 0));
	assert_ok(read_now(fetched, STRIPED_FROM, pair.key, 0));
	assert_bytes(fetched, source, STRIPED_FROM);
	for (unsigned i = 0; i < 2; i++) {
		assert_equal(local_nic[i].writes, 1);
		assert_equal(local_nic[i].reads, 1);
	}

	assert_ok(write_now(source + 1, STRIPED_FROM - 1, pair.key, 0));
	assert_ok(read_now(fetched, STRIPED_FROM - 1, pair.key, 0));
	assert_bytes(fetched, source + 1, STRIPED_FROM - 1);
	assert_equal(total(local_nic, writes), 3);
	assert_equal(total(local_nic, reads), 3);
}

/* They all fit in the queues at once, so no rail can get ahead. */
Scenario(spread, pages_are_shared_out_evenly)
{
	const fabrt_segment_t *pages;

	open_warm(3);
	pages = pages_new(300);
	assert_ok(writev_now(pages, 300));
	assert_pages_landed(pages, 300);
	for (unsigned i = 0; i < 3; i++)
		assert_equal(local_nic[i].writes, 100);
}

static void assert_first_has_had_less(const char *what)
{
	cr_log_info("the slow rail has had %u of %u %s", (unsigned)local_nic[0].writes,
		    (unsigned)total(local_nic, writes), what);
	assert_at_least(local_nic[0].writes, 1);
	assert_at_most(local_nic[0].writes, local_nic[1].writes * 2 / 3);
	local_nic[0].writes = local_nic[1].writes = 0;
}

/* The queue is short, because a link whose echoes wait behind a long queue looks silent. */
Scenario(spread, a_slow_rail_gets_less)
{
	const fabrt_segment_t *pages;
	uint8_t *source;

	use_profile("verbs");
	set_knob("STRICT_QUEUE", 8);
	rig_open(2, 2, "");
	warm_up();
	pages = pages_new(1000);
	source = registered_pattern(TARGET_MEMORY, 1);
	local_nic[0].writes = local_nic[1].writes = 0;
	local_nic[0].delay_us = 50000;

	assert_ok(writev_now(pages, 1000));
	assert_pages_landed(pages, 1000);
	assert_first_has_had_less("pages");
	assert_ok(write_now(source, TARGET_MEMORY, pair.key, 0));
	assert_bytes(pair.target_memory, source, TARGET_MEMORY);
	assert_first_has_had_less("stripes");
	assert_uneventful();
}

static uint64_t writes_for(const fabrt_segment_t *pages, size_t count)
{
	uint64_t before = local_nic[0].writes;

	memset(pair.target_memory, 0, 2 * count * PAGE);
	assert_ok(writev_now(pages, count));
	assert_pages_landed(pages, count);
	return local_nic[0].writes - before;
}

Scenario(spread, segments_that_are_neighbours_on_both_sides_are_merged)
{
	fabrt_segment_t *pages;

	open_warm(1);
	pages = pages_new(16);
	in_case("neighbours here only");
	assert_equal(writes_for(pages, 16), 16);

	in_case("neighbours on both sides");
	for (size_t i = 0; i < 16; i++)
		pages[i].offset = i * PAGE;
	assert_equal(writes_for(pages, 16), 1);

	in_case("one in the middle has another key");
	pages[5].key = &target_register(0, MIB, ALL_RIGHTS)->key;
	assert_equal(writes_for(pages, 16), 3);

	in_case("the last is adjacent only in the target");
	pages[15].addr = pages[0].addr;
	assert_equal(writes_for(pages, 16), 4);
}

/* Opening a connectionless link takes a post on each side. */
static unsigned count_used(const struct strict_nic *nics)
{
	unsigned used = 0;

	for (size_t i = 0; i < STRICT_MAX_NICS; i++)
		used += nics[i].posts > 0;
	return used;
}

Scenario(spread, a_peer_has_two_links_on_32_nics_until_a_transfer_needs_more)
{
	use_profile("efa");
	rig_open(32, 32, "");
	assert_echoes(pair.rt, pair.peer);
	assert_ok(write_now(pattern_new(SMALL, 1), SMALL, pair.key, 0));
	turn_for_ms(QUIET_MS);
	assert_at_most(count_used(local_nic), 2);
	assert_at_most(count_used(remote_nic), 2);

	warm_up();
	assert_moves_data();
	assert_equal(count_used(local_nic), 32);
	assert_equal(count_used(remote_nic), 32);
}
