/* Registering, windows, and deregistering while memory is in use. */
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

static int register_status(fabrt_t *rt, fabrt_region_t region)
{
	fabrt_mem_t mem;

	return fabrt_register(rt, &region, &mem);
}

Scenario(regions, must_be_mapped_host_memory)
{
	const size_t page = (size_t)sysconf(_SC_PAGESIZE);
	fabrt_t *rt = runtime_open(NULL);
	uint8_t *at =
		mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	cr_assert_neq(at, MAP_FAILED);
	assert_ok(register_status(rt, (fabrt_region_t){at, 3 * page, .kind = FABRT_MEM_HOST}));
	assert_ok(register_status(rt, (fabrt_region_t){at + 1, 1, .access = ALL_RIGHTS}));

	assert_status(register_status(rt, (fabrt_region_t){.addr = at, .len = 0}), -EINVAL);
	assert_status(register_status(rt, (fabrt_region_t){.addr = NULL, .len = 1}), -EINVAL);
	assert_status(register_status(rt, (fabrt_region_t){.addr = at, .len = SIZE_MAX}), -EINVAL);
	assert_status(register_status(rt, (fabrt_region_t){at, 1, .access = 1 << 3}), -EINVAL);
	assert_status(register_status(rt, (fabrt_region_t){at, 1, .kind = 99}), -EINVAL);
	assert_status(register_status(rt, (fabrt_region_t){at, 1, .kind = FABRT_MEM_DMABUF,
							   .dmabuf_fd = -1}),
		      -EBADF);

	runtime_close(rt);
	rt = runtime_open(NULL);
	assert_ok(munmap(at + page, page));
	assert_status(register_status(rt, (fabrt_region_t){.addr = at, .len = 3 * page}), -EFAULT);
	assert_status(register_status(rt, (fabrt_region_t){.addr = at, .len = page + 1}), -EFAULT);
}

static int window_status(fabrt_mem_t of, uint64_t offset, size_t len, uint32_t access)
{
	fabrt_mem_t window;

	return fabrt_window(pair.rt, of, offset, len, access, &window);
}

Scenario(regions, a_window_lies_within_its_region_and_ends_with_it)
{
	struct outcome *deregistered = outcome_new();
	struct registration region;
	fabrt_mem_t window;
	fabrt_key_t key;

	pair.rt = runtime_open(NULL);
	region = register_local(buffer_new(100), 100, 0);
	assert_ok(window_status(region.mem, 0, 100, ALL_RIGHTS));
	assert_status(window_status(region.mem, 0, 101, 0), -ERANGE);
	assert_status(window_status(region.mem, 100, 1, 0), -ERANGE);
	assert_status(window_status(region.mem, UINT64_MAX, 2, 0), -ERANGE);
	assert_status(window_status(region.mem, 2, SIZE_MAX, 0), -ERANGE);
	assert_status(window_status(region.mem, 0, 1, 1 << 3), -EINVAL);
	assert_ok(fabrt_window(pair.rt, region.mem, 10, 20, 0, &window));
	assert_status(window_status(window, 1, 20, 0), -ERANGE);

	assert_ok(fabrt_key(pair.rt, region.mem, &key));
	assert_bytes(&key, &region.key, sizeof(key));
	assert_ok(fabrt_key(pair.rt, window, &key));
	cr_assert_arr_neq(&key, &region.key, sizeof(key));

	assert_ok(fabrt_deregister(pair.rt, region.mem, &deregistered->op));
	assert_status(fabrt_key(pair.rt, region.mem, &key), -ENOENT);
	assert_status(fabrt_key(pair.rt, window, &key), -ENOENT);
	assert_status(fabrt_deregister(pair.rt, window, never()), -ENOENT);
	assert_status(fabrt_cancel(pair.rt, deregistered->ticket), -EINVAL);
	assert_ends(deregistered, 0);
}

Scenario(regions, a_window_of_a_window_adds_up_the_offsets)
{
	uint8_t *data = pattern_new(LARGE, 1);
	uint8_t *back = buffer_new(LARGE);
	const struct registration *region, *outer, *inner;

	pair_open();
	region = target_register(1000, 8 * MIB, 0);
	outer = target_window(region->mem, 200, 6 * MIB, 0);
	inner = target_window(outer->mem, 30, 4 * MIB, ALL_RIGHTS);
	for (size_t len = SMALL; len <= LARGE; len += LARGE - SMALL) {
		assert_ok(write_now(data, len, &inner->key, 4));
		assert_filled(pair.target_memory, 1234, 0);
		assert_bytes(pair.target_memory + 1234, data, len);
		assert_ok(read_now(back, len, &inner->key, 4));
		assert_bytes(back, data, len);
	}
}

Scenario(regions, a_window_can_serve_each_request)
{
	const size_t len = 100 * KIB;
	uint8_t *memory = buffer_new(len + 300);
	fabrt_mem_t region;

	pair_open();
	region = register_local(memory, len + 300, 0).mem;
	for (size_t i = 0; i < 300; i++) {
		struct transfer transfer = {.len = i % 2 ? len : SMALL};
		struct outcome *closed = outcome_new();
		fabrt_mem_t window;

		pattern_fill(pair.target_memory, transfer.len, i);
		assert_ok(fabrt_window(pair.rt, region, i, len, FABRT_REMOTE_WRITE, &window));
		assert_ok(fabrt_key(pair.rt, window, &transfer.key));
		command(METHOD_WRITE_BACK, &transfer, sizeof(transfer));
		assert_ok(settle(closed, fabrt_deregister(pair.rt, window, &closed->op)));
		assert_bytes(memory + i, pair.target_memory, transfer.len);
	}
}

/* Transfers the same bytes repeatedly, for far longer than a deregister takes. */
static struct outcome *start_endless(bool is_write, void *local, size_t len, const fabrt_key_t *key)
{
	const size_t count = 16 * KIB;
	fabrt_segment_t *segments = buffer_new(count * sizeof(*segments));
	struct outcome *moved = outcome_new();

	for (size_t i = 0; i < count; i++)
		segments[i] = (fabrt_segment_t){.addr = local, .len = len, .key = key};
	assert_ok((is_write ? fabrt_writev : fabrt_readv)(pair.rt, pair.peer, segments, count,
							  &moved->op));
	return moved;
}

/* The target fills the memory with POISON in its deregister's callback. */
static void assert_revoked_under(bool is_write, const fabrt_key_t *key, fabrt_mem_t revoked)
{
	struct range poisoned = {.mem = revoked, .len = LARGE};
	uint8_t *local = buffer_new(LARGE);
	uint8_t *from = is_write ? local : pair.target_memory;
	uint8_t *to = is_write ? pair.target_memory : local;
	struct outcome *moved;

	memset(to, 0, LARGE);
	pattern_fill(from, LARGE, 1);
	moved = start_endless(is_write, local, LARGE, key);
	turn_until(*(volatile uint8_t *)to != 0);
	command(METHOD_DEREGISTER, &poisoned, sizeof(poisoned));
	assert_ends(moved, -EACCES);
	if (is_write)
		assert_equal(moved->result.in_doubt, 1);

	assert_echoes(pair.rt, pair.peer);
	assert_filled(pair.target_memory, LARGE, POISON);
	cr_assert_null(memchr(local, POISON, LARGE), "it was read after the callback");
}

static void revoke_in_every_way_under(bool is_write)
{
	const struct registration *region, *window;

	pair_open();
	in_case("a region");
	region = target_register(0, LARGE, ALL_RIGHTS);
	assert_revoked_under(is_write, &region->key, region->mem);

	in_case("a window");
	region = target_register(0, LARGE, 0);
	window = target_window(region->mem, 0, LARGE, ALL_RIGHTS);
	assert_revoked_under(is_write, &window->key, window->mem);

	in_case("the region of a window");
	window = target_window(region->mem, 0, LARGE, ALL_RIGHTS);
	assert_revoked_under(is_write, &window->key, region->mem);
}

Scenario(regions, after_deregister_no_byte_of_a_write_in_flight_lands)
{
	revoke_in_every_way_under(true);
}

Scenario(regions, after_deregister_a_read_in_flight_takes_no_byte)
{
	revoke_in_every_way_under(false);
}

Scenario(regions, deregister_waits_for_local_operations_and_never_times_out)
{
	uint8_t *local = pattern_new(2 * LARGE, 1);
	struct outcome *moved[2], *deregistered[2];

	pair_open();
	target_stop(pair.target);
	for (size_t i = 0; i < 2; i++) {
		fabrt_mem_t mem = register_local(local + i * LARGE, LARGE, 0).mem;

		moved[i] = i == 0 ? start_write(local, LARGE, pair.key, 0)
				  : start_read(local + LARGE, SMALL, pair.key, LARGE);
		deregistered[i] = outcome_new();
		deregistered[i]->op.timeout_ms = 1;
		assert_ok(fabrt_deregister(pair.rt, mem, &deregistered[i]->op));
	}
	turn_for_ms(50);
	assert_equal(deregistered[0]->calls + deregistered[1]->calls, 0);

	target_resume(pair.target);
	for (size_t i = 0; i < 2; i++) {
		assert_ends(deregistered[i], 0);
		assert_equal(moved[i]->calls, 1);
		assert_ends(moved[i], 0);
	}
	assert_bytes(pair.target_memory, local, LARGE);
	assert_filled(local + LARGE, SMALL, 0);
}
