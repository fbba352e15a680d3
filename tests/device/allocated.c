/* Transfers between a device and a peer's memory from fabrt_alloc. The CPU must not copy those
 * through the mapping. */
#include "rig/pairings.h"

Scenario(transfers, between_a_device_and_allocated_memory_use_no_mapping)
{
	const size_t lens[] = {8, SMALL, LARGE};
	uint8_t *back = buffer_new(LARGE);
	fabrt_mem_t allocated, on_device;
	fabrt_key_t key;
	void *memory;

	side_open(NULL);
	fabrt_t *owner = runtime_open(NULL);
	struct pool pool = pool_new(CUDA, LARGE);
	fabrt_region_t region = pool_region(&pool, 0);

	assert_ok(fabrt_register(pair.rt, &region, &on_device));
	assert_ok(fabrt_alloc(owner, LARGE, ALL_RIGHTS, &memory, &allocated));
	assert_ok(fabrt_key(owner, allocated, &key));
	pair.peer =
		connect_now(pair.rt, text_new("127.0.0.1:%d", fabrt_listen(owner, "127.0.0.1:0")));
	assert_ok(read_now(back, 8, &key, 0));
	for (size_t i = 0; i < LENGTH(lens); i++) {
		const uint8_t *data = pattern_new(lens[i], i);

		in_case("%zu bytes", lens[i]);
		pool_store(&pool, 0, data, lens[i]);
		assert_ok(write_now(pool.addr, lens[i], &key, 0));
		assert_bytes(memory, data, lens[i]);
		pattern_fill(memory, lens[i], ~i);
		assert_ok(read_now(pool.addr, lens[i], &key, 0));
		pool_load(&pool, 0, back, lens[i]);
		assert_bytes(back, memory, lens[i]);
	}
	assert_equal(counter(pair.rt, "ops.mapped"), rails_are_local());

	in_case("a vector that goes from the host to the device and back");
	fabrt_segment_t segments[] = {
		{.addr = back, .len = SMALL, .key = &key},
		{.addr = pool.addr + SMALL, .len = SMALL, .key = &key, .offset = SMALL},
		{.addr = back + 2 * SMALL, .len = SMALL, .key = &key, .offset = 2 * SMALL},
	};
	memset(memory, 0, LARGE);
	assert_ok(writev_now(segments, LENGTH(segments)));
	assert_bytes(memory, back, 3 * SMALL);
	runtime_close(pair.rt);
	pool_free(&pool);
}
