/* Host memory on a provider that demands registration. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "rig/site.h"

#define PINNED (300 * KIB)

static void map_anew(uint8_t *at)
{
	assert_ok(munmap(at, LARGE));
	cr_assert_eq(mmap(at, LARGE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
		     at);
}

Scenario(pins, for_unregistered_memory_never_outlive_its_mapping)
{
	const struct site *there;
	uint8_t *data;

	assert_ok(setenv("STRICT_WATCH_MAPPINGS", "1", 1));
	sides_open();
	there = site_new(THERE, HOST, LARGE);
	data = pool_here(HOST, LARGE)->addr;
	for (uint64_t round = 0; round < 3; round++) {
		const uint8_t *sent = pattern_new(LARGE, round);

		memcpy(data, sent, LARGE);
		assert_ok(write_now(data, LARGE, &there->key, 0));
		assert_bytes(site_load(there, 0, LARGE), sent, LARGE);
		map_anew(data);
		assert_ok(read_now(data, LARGE, &there->key, 0));
		assert_bytes(data, sent, LARGE);
		map_anew(data);
	}
	assert_equal(counter(pair.rt, "ops.native"), 6);
	assert_equal(counter(pair.rt, "ops.emulated"), 0);
}

static void limit_locked_memory(rlim_t size)
{
	struct rlimit limit;

	assert_ok(getrlimit(RLIMIT_MEMLOCK, &limit));
	if (limit.rlim_max < size)
		cr_skip_test("RLIMIT_MEMLOCK is too low to open a runtime under");
	limit.rlim_cur = size;
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &limit));
}

Scenario(pins, that_are_refused_name_the_limit_and_stop_no_transfer)
{
	fabrt_region_t region = {.addr = pattern_new(PINNED, 1), .len = PINNED};
	const struct site *there;
	fabrt_mem_t mem;

	assert_ok(setenv("STRICT_MEMLOCK", "1", 1));
	limit_locked_memory(8 * MIB);
	sides_open();
	there = site_new(THERE, HOST, PINNED);
	limit_locked_memory(4 * KIB);
	assert_status(fabrt_register(pair.rt, &region, &mem), -ENOMEM);
	cr_assert_not_null(strstr(fabrt_error(), "RLIMIT_MEMLOCK"), "%s", fabrt_error());
	assert_ok(write_now(region.addr, PINNED, &there->key, 0));
	assert_bytes(site_load(there, 0, PINNED), region.addr, PINNED);
	assert_equal(counter(pair.rt, "ops.native"), 0);
}

Scenario(pins, a_window_with_other_rights_pins_nothing)
{
	struct site *here, *there;
	uint64_t exports;

	sides_open();
	here = site_new(HERE, HOST, MIB);
	there = site_new(THERE, CUDA, MIB);
	exports = boards[THERE]->exports;
	assert_at_least(exports, 1);
	assert_ok(
		segment_now(true, segment_of(here, 0, 8192,
					     site_window(there, 0, 8192, FABRT_REMOTE_WRITE), 0)));
	assert_equal(counter(pair.rt, "ops.native"), 1);
	assert_equal(boards[THERE]->exports, exports);
}
