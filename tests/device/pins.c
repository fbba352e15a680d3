/* Host memory on a provider that demands registration. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "rig/mr.h"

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
	const struct mr *remote;
	uint8_t *data;

	assert_ok(setenv("STRICT_WATCH_MAPPINGS", "1", 1));
	sides_open();
	remote = mr_new(REMOTE, HOST, LARGE);
	data = local_pool(HOST, LARGE)->addr;
	for (uint64_t round = 0; round < 3; round++) {
		const uint8_t *sent = pattern_new(LARGE, round);

		memcpy(data, sent, LARGE);
		assert_ok(write_now(data, LARGE, &remote->key, 0));
		assert_bytes(mr_load(remote, 0, LARGE), sent, LARGE);
		map_anew(data);
		assert_ok(read_now(data, LARGE, &remote->key, 0));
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
	const struct mr *remote;
	fabrt_mem_t mem;

	assert_ok(setenv("STRICT_MEMLOCK", "1", 1));
	limit_locked_memory(8 * MIB);
	sides_open();
	remote = mr_new(REMOTE, HOST, PINNED);
	limit_locked_memory(4 * KIB);
	assert_status(fabrt_register(pair.rt, &region, &mem), -ENOMEM);
	cr_assert_not_null(strstr(fabrt_error(), "RLIMIT_MEMLOCK"), "%s", fabrt_error());
	assert_ok(write_now(region.addr, PINNED, &remote->key, 0));
	assert_bytes(mr_load(remote, 0, PINNED), region.addr, PINNED);
	assert_equal(counter(pair.rt, "ops.native"), 0);
}

Scenario(pins, a_window_with_other_rights_pins_nothing)
{
	struct mr *local, *remote;
	uint64_t exports;

	sides_open();
	local = mr_new(LOCAL, HOST, MIB);
	remote = mr_new(REMOTE, CUDA, MIB);
	exports = boards[REMOTE]->exports;
	assert_at_least(exports, 1);
	assert_ok(segment_now(true, segment_of(local, 0, 8192,
					       mr_window(remote, 0, 8192, FABRT_REMOTE_WRITE), 0)));
	assert_equal(counter(pair.rt, "ops.native"), 1);
	assert_equal(boards[REMOTE]->exports, exports);
}
