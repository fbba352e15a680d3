/* Keys, rights and bounds: a bad access gets its error, changes nothing and drops nobody. */
#include "harness.h"

/* The target's memory that these scenarios check, and a region in the middle of it. */
#define CHECKED (6 * MIB)
#define REGION_AT MIB
#define REGION_LEN (4 * MIB)

static const fabrt_atomic_t swap = {.kind = FABRT_ATOMIC_SWAP, .width = 8};
static uint8_t *outgoing, *incoming;

static void open_with_marked_memory(void)
{
	pair_open();
	memset(pair.target_memory, POISON, CHECKED);
	outgoing = pattern_new(CHECKED, 1);
	incoming = buffer_new(CHECKED);
}

static void assert_nothing_happened(void)
{
	assert_echoes(pair.rt, pair.peer);
	assert_filled(pair.target_memory, CHECKED, POISON);
	assert_filled(incoming, CHECKED, 0);
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 0);
}

static void assert_writes_end(const fabrt_key_t *key, size_t len, uint64_t offset, int status)
{
	fabrt_segment_t segment = {.addr = outgoing, .len = len, .key = key, .offset = offset};

	assert_status(write_now(outgoing, len, key, offset), status);
	assert_status(writev_now(&segment, 1), status);
}

static void assert_reads_end(const fabrt_key_t *key, size_t len, uint64_t offset, int status)
{
	fabrt_segment_t segment = {.addr = incoming, .len = len, .key = key, .offset = offset};

	assert_status(read_now(incoming, len, key, offset), status);
	assert_status(readv_now(&segment, 1), status);
}

static void assert_rights(const fabrt_key_t *key, uint32_t rights)
{
	fabrt_atomic_t load = {.kind = FABRT_ATOMIC_LOAD, .width = 4};

	for (size_t len = SMALL; len <= LARGE; len += LARGE - SMALL) {
		assert_reads_end(key, len, 0, rights & FABRT_REMOTE_READ ? 0 : -EACCES);
		assert_writes_end(key, len, 0, rights & FABRT_REMOTE_WRITE ? 0 : -EACCES);
	}
	assert_status(atomic_now(swap, key, LARGE, NULL),
		      rights & FABRT_REMOTE_ATOMIC ? 0 : -EACCES);
	assert_status(atomic_now(load, key, LARGE, NULL),
		      rights & FABRT_REMOTE_ATOMIC ? 0 : -EACCES);
}

/* Checks that assert_rights changed only what the rights allow, then undoes the change. */
static void assert_effects_of(uint32_t rights)
{
	uint8_t *region = pair.target_memory + REGION_AT;

	if (rights & FABRT_REMOTE_READ) {
		assert_filled(incoming + SMALL, LARGE - SMALL, POISON);
		memset(incoming, 0, LARGE);
	}
	if (rights & FABRT_REMOTE_WRITE) {
		assert_bytes(region, outgoing, LARGE);
		memset(region, POISON, LARGE);
	}
	if (rights & FABRT_REMOTE_ATOMIC) {
		assert_filled(region + LARGE, 8, 0);
		memset(region + LARGE, POISON, 8);
	}
	assert_nothing_happened();
}

Scenario(access, a_region_allows_exactly_its_rights)
{
	open_with_marked_memory();
	for (uint32_t rights = 0; rights <= ALL_RIGHTS; rights++) {
		in_case("rights %#x", rights);
		assert_rights(&target_register(REGION_AT, REGION_LEN, rights)->key, rights);
		assert_effects_of(rights);
	}
}

Scenario(access, a_window_allows_its_own_rights_whatever_its_region_has)
{
	open_with_marked_memory();
	for (uint32_t rights = 0; rights <= ALL_RIGHTS; rights++) {
		const struct registration *region =
			target_register(0, CHECKED, ALL_RIGHTS & ~rights);

		in_case("rights %#x", rights);
		assert_rights(&target_window(region->mem, REGION_AT, REGION_LEN, rights)->key,
			      rights);
		assert_effects_of(rights);
	}
}

static void assert_flips_are_refused(const fabrt_key_t *good)
{
	static const uint8_t flips[] = {0x01, 0x80};

	for (size_t i = 0; i < sizeof(good->bytes) * LENGTH(flips); i++) {
		fabrt_key_t key = *good;

		in_case("byte %zu flipped by %#x", i / 2, flips[i % 2]);
		key.bytes[i / 2] ^= flips[i % 2];
		for (size_t len = SMALL; len <= LARGE; len += LARGE - SMALL) {
			assert_status(write_now(outgoing, len, &key, 0), -EACCES);
			assert_status(read_now(incoming, len, &key, 0), -EACCES);
		}
		assert_status(atomic_now(swap, &key, 0, NULL), -EACCES);
	}
	assert_nothing_happened();
}

Scenario(access, every_byte_of_a_key_counts)
{
	const fabrt_key_t *key;

	open_with_marked_memory();
	key = &target_register(REGION_AT, REGION_LEN, ALL_RIGHTS)->key;
	assert_flips_are_refused(key);

	/* The rkey imported for the good key must not serve a bad key. */
	assert_rights(key, ALL_RIGHTS);
	assert_effects_of(ALL_RIGHTS);
	assert_flips_are_refused(key);
}

Scenario(access, a_key_is_good_for_any_peer_of_its_maker_and_no_other)
{
	static const fabrt_key_t zero;
	const fabrt_key_t *key;
	fabrt_key_t own;

	open_with_marked_memory();
	own = register_local(incoming, CHECKED, ALL_RIGHTS).key;
	assert_rights(&zero, 0);
	assert_rights(&own, 0);
	assert_nothing_happened();

	key = &target_register(REGION_AT, REGION_LEN, ALL_RIGHTS)->key;
	pair.rt = runtime_open(NULL);
	pair.peer = connect_now(pair.rt, pair.target->address);
	assert_rights(key, ALL_RIGHTS);
	assert_effects_of(ALL_RIGHTS);
}

static void assert_bounded(const fabrt_key_t *key)
{
	static const uint64_t atomic_offsets[] = {REGION_LEN, 4 * GIB, UINT64_MAX - 7};

	for (size_t len = SMALL; len <= LARGE; len += LARGE - SMALL) {
		const uint64_t offsets[] = {
			REGION_LEN - len + 1, REGION_LEN, 4 * GIB, UINT64_C(1) << 63, -len, -1,
		};

		for (size_t i = 0; i < LENGTH(offsets); i++) {
			in_case("%zu bytes at %#jx", len, (uintmax_t)offsets[i]);
			assert_writes_end(key, len, offsets[i], -ERANGE);
			assert_reads_end(key, len, offsets[i], -ERANGE);
		}
	}
	assert_writes_end(key, REGION_LEN + 1, 0, -ERANGE);
	assert_reads_end(key, REGION_LEN + 1, 0, -ERANGE);
	for (size_t i = 0; i < LENGTH(atomic_offsets); i++)
		assert_status(atomic_now(swap, key, atomic_offsets[i], NULL), -ERANGE);
	assert_nothing_happened();
}

static void assert_reaches_its_ends(const fabrt_key_t *key)
{
	uint8_t *region = pair.target_memory + REGION_AT;

	assert_writes_end(key, 0, REGION_LEN, 0);
	assert_ok(atomic_now(swap, key, REGION_LEN - 8, NULL));
	assert_writes_end(key, 1, REGION_LEN - 1, 0);
	assert_writes_end(key, REGION_LEN, 0, 0);
	assert_bytes(region, outgoing, REGION_LEN);
	memset(region, POISON, REGION_LEN);
	assert_nothing_happened();
}

Scenario(access, nothing_reaches_past_the_end_of_a_region_or_window)
{
	const fabrt_key_t *keys[2], *short_key;

	open_with_marked_memory();
	keys[0] = &target_register(REGION_AT, REGION_LEN, ALL_RIGHTS)->key;
	keys[1] = &target_window(pair.target->shared->mem, REGION_AT, REGION_LEN, ALL_RIGHTS)->key;
	for (size_t i = 0; i < LENGTH(keys); i++) {
		assert_bounded(keys[i]);
		assert_reaches_its_ends(keys[i]);
		assert_bounded(keys[i]);
	}
	short_key = &target_register(REGION_AT, 12, ALL_RIGHTS)->key;
	assert_status(atomic_now(swap, short_key, 8, NULL), -ERANGE);
	assert_nothing_happened();
}

static void assert_bad_segment_fails_vector(size_t len, const fabrt_key_t *key, uint64_t offset,
					    int status)
{
	uint8_t *scratch = pattern_new(LARGE, 2);
	fabrt_segment_t segments[] = {
		{.addr = scratch, .len = LARGE, .key = pair.key, .offset = CHECKED},
		{.addr = outgoing, .len = len, .key = key, .offset = offset},
		{.addr = scratch, .len = SMALL, .key = pair.key, .offset = CHECKED},
	};

	in_case("%zu bytes, %s", len, status_name(status));
	assert_status(writev_now(segments, LENGTH(segments)), status);
	segments[1].addr = incoming;
	assert_status(readv_now(segments, LENGTH(segments)), status);
	assert_nothing_happened();
}

Scenario(access, one_bad_segment_fails_its_vector_and_no_other_operation)
{
	const fabrt_key_t *region, *closed, *revoked;

	open_with_marked_memory();
	region = &target_register(REGION_AT, REGION_LEN, ALL_RIGHTS)->key;
	closed = &target_register(REGION_AT, REGION_LEN, 0)->key;
	revoked = revoked_key();
	for (size_t len = SMALL; len <= LARGE; len += LARGE - SMALL) {
		struct outcome *bystander = start_write(outgoing, CHECKED, pair.key, 32 * MIB);

		assert_bad_segment_fails_vector(len, revoked, 0, -EACCES);
		assert_bad_segment_fails_vector(len, closed, 0, -EACCES);
		assert_bad_segment_fails_vector(len, region, REGION_LEN - len + 1, -ERANGE);
		assert_ends(bystander, 0);
		assert_bytes(pair.target_memory + 32 * MIB, outgoing, CHECKED);
	}
}

Scenario(access, a_revoked_key_stays_dead_and_takes_its_windows_along)
{
	const struct registration *region, *window, *inner, *sibling;

	open_with_marked_memory();
	region = target_register(REGION_AT, REGION_LEN, ALL_RIGHTS);
	window = target_window(region->mem, 0, REGION_LEN, ALL_RIGHTS);
	inner = target_window(window->mem, 0, REGION_LEN, ALL_RIGHTS);
	sibling = target_window(region->mem, 0, REGION_LEN, ALL_RIGHTS);
	assert_rights(&window->key, ALL_RIGHTS);
	assert_rights(&inner->key, ALL_RIGHTS);
	memset(pair.target_memory, POISON, CHECKED);
	memset(incoming, 0, CHECKED);

	in_case("the window is gone");
	target_deregister(window->mem);
	assert_rights(&window->key, 0);
	assert_rights(&inner->key, 0);
	assert_nothing_happened();
	assert_rights(&region->key, ALL_RIGHTS);
	assert_effects_of(ALL_RIGHTS);
	assert_rights(&sibling->key, ALL_RIGHTS);
	assert_effects_of(ALL_RIGHTS);

	in_case("the region is gone, and others cover the same bytes");
	target_deregister(region->mem);
	for (int i = 0; i < 4; i++)
		target_register(REGION_AT, REGION_LEN, ALL_RIGHTS);
	assert_rights(&region->key, 0);
	assert_rights(&sibling->key, 0);
	assert_nothing_happened();
}
