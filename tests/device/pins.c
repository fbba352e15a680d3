/* Host memory on a provider that demands registration. */
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "../rails/log.h"
#include "../strict/strict.h"
#include "rig/pairings.h"
#include "rig/vendor.h"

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

static void drop_right_to_lock(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];

	assert_ok((int)syscall(SYS_capget, &header, held));
	held[CAP_TO_INDEX(CAP_IPC_LOCK)].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	assert_ok((int)syscall(SYS_capset, &header, held));
}

static void limit_locked_memory(rlim_t size)
{
	struct rlimit limit;

	assert_ok(getrlimit(RLIMIT_MEMLOCK, &limit));
	if (limit.rlim_max < size)
		cr_skip_test("RLIMIT_MEMLOCK is too low to open a runtime under");
	limit.rlim_cur = size;
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &limit));
	drop_right_to_lock();
	assert_ok(setenv("STRICT_MEMLOCK", "1", 1));
}

Scenario(pins, that_are_refused_name_the_limit_and_stop_no_transfer)
{
	fabrt_region_t region = {.addr = pattern_new(PINNED, 1), .len = PINNED};
	const struct mr *remote;
	fabrt_mem_t mem;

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

static void open_under_usual_limit(const char *settings)
{
	limit_locked_memory(8 * MIB);
	assert_ok(unsetenv("FABRT_PROVIDER")); /* The variable would override the settings. */
	pair.rt = runtime_open(text_new("spin_us=0 %s", settings));
}

static void have_target(uint32_t method, const fabrt_key_t *key, size_t len)
{
	command(method, &(struct transfer){*key, len}, sizeof(struct transfer));
}

/* The region would fit under the limit on one rail, but not on both. The target names the provider,
 * so that the two do not use the local rail. */
Scenario(pins, beyond_the_limit_leave_a_region_in_frames_under_auto)
{
	const size_t len = 4 * MIB;
	struct target *target = target_spawn("127.0.0.1:0", "spin_us=0");
	const struct strict_board *strict = strict_board_new();
	uint8_t *data = pattern_new(len, 1);
	struct registration region;
	struct capture capture;
	uint64_t mrs;

	open_under_usual_limit("provider=auto log=warn");
	pair_form(pair.rt, target);
	pair.peer = connect_now(pair.rt, target->address);
	mrs = strict->nics[0].regions;
	capture = capture_begin();
	region = register_local(data, len, ALL_RIGHTS);
	assert_says(capture_end(capture), "against which each rail counts");
	assert_equal(strict->nics[0].regions, mrs);

	assert_ok(write_now(data, PINNED, pair.key, 0));
	assert_bytes(pair.target_memory, data, PINNED);
	pattern_fill(pair.target_memory, PINNED, 2);
	have_target(METHOD_WRITE_BACK, &region.key, PINNED);
	assert_bytes(data, pair.target_memory, PINNED);
	assert_equal(counter(pair.rt, "ops.native"), 0);

	in_case("a smaller region is still pinned");
	register_local(data = pattern_new(PINNED, 3), PINNED, 0);
	assert_ok(write_now(data, PINNED, pair.key, 0));
	assert_equal(counter(pair.rt, "ops.native"), 1);
}

Scenario(pins, beyond_the_limit_are_an_error_with_rma_native)
{
	fabrt_region_t region = {.addr = buffer_new(4 * MIB), .len = 4 * MIB};
	fabrt_mem_t mem;

	open_under_usual_limit("provider=auto rma=native");
	assert_status(fabrt_register(pair.rt, &region, &mem), -ENOMEM);
	assert_says(fabrt_error(), "RLIMIT_MEMLOCK");
}

/* With 16 receives on each of its two links, the limit would hold fewer than 32 peers. */
Scenario(pins, for_frames_leave_room_for_many_peers)
{
	const uint8_t *data = pattern_new(PINNED, 1);
	struct target *target = target_spawn("127.0.0.1:0", "spin_us=0");
	fabrt_peer_t peers[80];

	open_under_usual_limit(text_new("provider=%s rma=emulated", getenv("STRICT_PROFILE")));
	pair_form(pair.rt, target);
	for (size_t i = 0; i < LENGTH(peers); i++)
		peers[i] = pair.peer = connect_now(pair.rt, target->address);
	for (size_t i = 0; i < LENGTH(peers); i++)
		assert_echoes(pair.rt, peers[i]);
	assert_ok(write_now(data, PINNED, pair.key, 0));
	assert_bytes(pair.target_memory, data, PINNED);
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

enum {
	SLOW_NICS = 5
};

static uint64_t rma_mrs(const struct strict_board *strict)
{
	uint64_t count = 0;

	for (size_t i = 0; i < SLOW_NICS; i++)
		count += strict->nics[i].rma_mrs;
	return count;
}

/* With a peer timeout of 16 s, a call may pin for 2 s. The first NIC takes all of that. */
static const struct strict_board *open_with_slow_pins(bool has_usual_limit, const char *settings)
{
	struct target *target;
	struct strict_board *strict;

	assert_ok(setenv("STRICT_NICS", text_new("%d", SLOW_NICS), 1));
	target = target_spawn("127.0.0.1:0", "spin_us=0");
	assert_ok(setenv("FABRT_PEER_TIMEOUT_MS", "16000", 1));
	if (has_usual_limit)
		limit_locked_memory(8 * MIB);
	strict = strict_board_new();
	assert_ok(unsetenv("FABRT_PROVIDER"));
	pair_form(runtime_open(text_new("spin_us=0 %s", settings)), target);
	pair.peer = connect_now(pair.rt, target->address);
	for (size_t i = 0; i < SLOW_NICS; i++)
		strict->nics[i].pin_ms = i == 0 ? 2000 : 100;
	return strict;
}

static struct outcome *start_write_back(const fabrt_key_t *key)
{
	return start_call(METHOD_WRITE_BACK, &(struct transfer){*key, PINNED},
			  sizeof(struct transfer));
}

Scenario(pins, that_take_long_are_made_between_turns_while_transfers_wait)
{
	const struct strict_board *strict = open_with_slow_pins(false, "provider=auto");
	uint8_t *data = pattern_new(2 * PINNED, 1);
	struct registration region = register_local(data, 2 * PINNED, ALL_RIGHTS);
	struct outcome *wrote, *written_back;

	assert_equal(rma_mrs(strict), 1);
	pattern_fill(pair.target_memory, PINNED, 2);
	wrote = start_write(data + PINNED, PINNED, pair.key, PINNED);
	written_back = start_write_back(&region.key);
	for (uint64_t made = 1; made < SLOW_NICS; made = rma_mrs(strict)) {
		turn(1);
		assert_at_most(rma_mrs(strict), made + 1);
	}
	assert_ends(wrote, 0);
	assert_ends(written_back, 0);
	assert_bytes(data, pair.target_memory, 2 * PINNED);
	assert_equal(counter(pair.rt, "ops.native"), 1);
	assert_equal(rma_mrs(strict), SLOW_NICS);
}

Scenario(pins, that_a_later_rail_refuses_leave_the_waiting_transfers_to_frames)
{
	uint8_t *data = pattern_new(2 * MIB, 1);
	struct registration region;
	struct outcome *wrote, *written_back;

	open_with_slow_pins(true, "provider=auto");
	region = register_local(data, 2 * MIB, ALL_RIGHTS);
	pattern_fill(pair.target_memory, PINNED, 2);
	wrote = start_write(data + PINNED, PINNED, pair.key, PINNED);
	written_back = start_write_back(&region.key);
	assert_ends(wrote, 0);
	assert_ends(written_back, 0);
	assert_bytes(data, pair.target_memory, 2 * PINNED);
	assert_equal(counter(pair.rt, "ops.native"), 0);
}

static void assert_late_refusal_is_returned(const char *settings)
{
	fabrt_region_t region = {.addr = buffer_new(2 * MIB), .len = 2 * MIB};
	fabrt_mem_t mem;

	open_with_slow_pins(true, settings);
	assert_status(fabrt_register(pair.rt, &region, &mem), -ENOMEM);
	assert_says(fabrt_error(), "RLIMIT_MEMLOCK");
}

Scenario(pins, that_a_later_rail_refuses_are_an_error_with_rma_native)
{
	assert_late_refusal_is_returned("provider=auto rma=native");
}

Scenario(pins, that_a_later_rail_refuses_are_an_error_with_a_named_provider)
{
	assert_late_refusal_is_returned(text_new("provider=%s", getenv("STRICT_PROFILE")));
}

/* The CPU cannot map the stand-in's dmabufs. */
static int export_dmabuf(const struct pool *pool, const fabrt_region_t *part)
{
	enum standin_role role = standin_act_as(STANDIN_APPLICATION);
	void *left;
	int fd = -1;

	VENDOR_CALL("libcuda.so.1", cuCtxPushCurrent_v2, (void *), pool->device.context);
	VENDOR_CALL("libcuda.so.1", cuMemGetHandleForAddressRange,
		    (void *, uint64_t, size_t, int, unsigned long long), &fd, (uintptr_t)part->addr,
		    part->len, 1, 0);
	VENDOR_CALL("libcuda.so.1", cuCtxPopCurrent_v2, (void **), &left);
	standin_act_as(role);
	return fd;
}

Scenario(pins, of_a_dmabuf_that_cannot_be_staged_are_never_left_to_the_loop)
{
	fabrt_region_t region = {.len = 2 * MIB, .kind = FABRT_MEM_DMABUF, .access = ALL_RIGHTS};
	const struct strict_board *strict;
	const struct pool *pool;
	fabrt_mem_t mem;

	need_dmabufs();
	side_begin();
	pool = local_pool(CUDA, 2 * region.len);
	strict = open_with_slow_pins(false, "provider=auto");
	region.addr = pool->addr + -(uintptr_t)pool->addr % MIB;
	region.dmabuf_fd = export_dmabuf(pool, &region);
	assert_ok(fabrt_register(pair.rt, &region, &mem));
	close(region.dmabuf_fd);
	assert_equal(rma_mrs(strict), SLOW_NICS);
}

Scenario(pins, of_a_read_only_mapping_are_made_at_registration_whatever_its_rights)
{
	uint8_t *data = mmap(NULL, PINNED, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const struct strict_board *strict = strict_board_new();
	uint64_t before;

	assert_ok(setenv("STRICT_WATCH_MAPPINGS", "1", 1));
	side_open(NULL);
	before = rma_mrs(strict);
	register_local(data, PINNED, ALL_RIGHTS);
	assert_equal(rma_mrs(strict) - before, 2);
	in_case("a region without rights");
	register_local(data, PINNED, 0);
	assert_equal(rma_mrs(strict) - before, 4);
}

Scenario(pins, that_are_unfinished_do_not_outlive_their_region)
{
	const struct strict_board *strict = open_with_slow_pins(false, "provider=auto");
	struct outcome *deregistered = outcome_new(), *written_back;
	struct registration region = register_local(buffer_new(PINNED), PINNED, ALL_RIGHTS);
	uint64_t made;

	written_back = start_write_back(&region.key);
	turn_until(rma_mrs(strict) >= 3);
	assert_ok(fabrt_deregister(pair.rt, region.mem, &deregistered->op));
	assert_ends(deregistered, 0);
	made = rma_mrs(strict);
	await(written_back);
	assert_echoes(pair.rt, pair.peer);
	assert_equal(rma_mrs(strict), made);
}

Scenario(pins, for_unregistered_memory_are_not_made_for_each_stripe)
{
	const uint8_t *data = pattern_new(256 * KIB, 1);
	const struct strict_board *strict = open_with_slow_pins(false, "provider=auto");

	assert_ok(write_now(data, 256 * KIB, pair.key, 0));
	assert_bytes(pair.target_memory, data, 256 * KIB);
	assert_equal(rma_mrs(strict), 1);
}
