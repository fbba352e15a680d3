/* Writes and reads. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

#define MARGIN ((size_t)67)
#define MAX_SEGMENTS ((size_t)1 << 20)

static const size_t sizes[] = {
	0,
	1,
	7,
	8,
	4 * KIB - 1,
	8 * KIB,
	64 * KIB - 1,
	64 * KIB,
	64 * KIB + 1,
	128 * KIB - 40,
	128 * KIB,
	128 * KIB + 1,
	MIB - 1,
	MIB,
	MIB + 1,
	2 * MIB + 3,
	17 * MIB + 5,
};

static void assert_framed(const uint8_t *frame, const uint8_t *data, size_t len)
{
	assert_filled(frame, MARGIN, 0);
	assert_bytes(frame + MARGIN, data, len);
	assert_filled(frame + MARGIN + len, MARGIN, 0);
}

/* Each check comes straight after the callback, which must mean that the data is there. */
static void move_every_size(uint8_t *from, uint8_t *to)
{
	for (size_t i = 0; i < LENGTH(sizes); i++) {
		size_t len = sizes[i];

		in_case("%zu bytes", len);
		pattern_fill(from + i, len, i);
		assert_ok(write_now(from + i, len, pair.key, MARGIN));
		assert_framed(pair.target_memory, from + i, len);

		pattern_fill(pair.target_memory + 32 * MIB, len + MARGIN, ~i);
		assert_ok(read_now(to + MARGIN, len, pair.key, 32 * MIB + i));
		assert_framed(to, pair.target_memory + 32 * MIB + i, len);
	}
}

Scenario(transfers, move_exactly_their_bytes_with_unregistered_memory)
{
	struct outcome *hinted = outcome_with(FABRT_HIGH_PPS);

	pair_open();
	move_every_size(buffer_new(18 * MIB), buffer_new(18 * MIB));

	assert_ok(write_now(NULL, 0, pair.key, 0));
	assert_ok(read_now(NULL, 0, pair.key, 0));
	assert_ok(fabrt_write(pair.rt, pair.peer, "constant", 8, pair.key, 0, &hinted->op));
	assert_ends(hinted, 0);
	assert_bytes(pair.target_memory, "constant", 8);
}

Scenario(transfers, move_exactly_their_bytes_with_registered_memory)
{
	uint8_t *from = buffer_new(18 * MIB);
	uint8_t *to = buffer_new(18 * MIB);

	pair_open();
	/* The largest transfers lie only partly in the regions. */
	register_local(from, 4 * MIB, 0);
	register_local(to, 4 * MIB, 0);
	move_every_size(from, to);
}

static struct outcome *start_two_segments(bool is_write, size_t len, const fabrt_key_t *key)
{
	uint8_t *buffer = buffer_new(len);
	fabrt_segment_t segments[] = {
		{.addr = buffer, .len = 1, .key = key, .offset = len},
		{.addr = buffer + 1, .len = len - 1, .key = key},
	};
	struct outcome *outcome = outcome_new();

	assert_ok((is_write ? fabrt_writev : fabrt_readv)(pair.rt, pair.peer, segments, 2,
							  &outcome->op));
	return outcome;
}

/* The target is stopped for a while, which gives the time a lower bound. */
static void assert_result_of(bool is_write, size_t len, const fabrt_key_t *key, int status)
{
	const uint64_t stopped_ms = 5;
	uint64_t start_us = now_us();
	struct outcome *outcome;

	in_case("a %s of %zu bytes", is_write ? "write" : "read", len);
	target_stop(pair.target);
	outcome = start_two_segments(is_write, len, key);
	usleep(stopped_ms * 1000);
	target_resume(pair.target);
	assert_ends(outcome, status);
	assert_equal(outcome->result.bytes, status == 0 ? len : 0);
	if (len < 64 * KIB) {
		assert_equal(outcome->result.elapsed_ns, 0);
		return;
	}
	assert_at_least(outcome->result.elapsed_ns, stopped_ms * 1000000);
	assert_at_most(outcome->result.elapsed_ns, (now_us() + 1 - start_us) * 1000);
}

Scenario(transfers, report_their_bytes_and_large_ones_their_time)
{
	struct outcome *called;

	pair_open();
	for (int is_write = 0; is_write < 2; is_write++) {
		assert_result_of(is_write, 64 * KIB - 1, pair.key, 0);
		assert_result_of(is_write, 64 * KIB, pair.key, 0);
		assert_result_of(is_write, LARGE, pair.key, 0);
		assert_result_of(is_write, LARGE, revoked_key(), -EACCES);
	}
	called = start_call(METHOD_ECHO, buffer_new(64 * KIB), 64 * KIB);
	assert_ends(called, 0);
	assert_equal(called->result.bytes + called->result.elapsed_ns, 0);
}

Scenario(transfers, go_in_both_directions)
{
	uint8_t *local = buffer_new(LARGE);
	struct transfer transfer;

	pair_open();
	transfer.key = register_local(local, LARGE, ALL_RIGHTS).key;
	for (transfer.len = SMALL; transfer.len <= LARGE; transfer.len += LARGE - SMALL) {
		pattern_fill(pair.target_memory, transfer.len, 1);
		command(METHOD_WRITE_BACK, &transfer, sizeof(transfer));
		assert_bytes(local, pair.target_memory, LARGE);

		pattern_fill(local, transfer.len, 2);
		command(METHOD_READ_BACK, &transfer, sizeof(transfer));
		assert_bytes(pair.target_memory, local, LARGE);
	}
}

/* If the writes shared the link piece by piece, the shorter `last` would end before `first`. */
Scenario(transfers, large_ones_end_in_submit_order_and_small_ones_pass)
{
	uint8_t *data = pattern_new(4 * MIB, 1);
	struct outcome *first = outcome_new(), *last = outcome_new(), *small = outcome_new();

	progress_only_in_steps();
	pair_open();
	assert_ok(write_now(data, 4 * MIB, pair.key, 0));
	assert_ok(fabrt_write(pair.rt, pair.peer, data, 4 * MIB, pair.key, 0, &first->op));
	for (int i = 0; i < 8; i++)
		assert_ok(fabrt_write(pair.rt, pair.peer, data, 4 * MIB, pair.key, 0, NULL));
	assert_ok(fabrt_write(pair.rt, pair.peer, data, MIB, pair.key, 0, &last->op));
	assert_ok(fabrt_write(pair.rt, pair.peer, data, 256 * KIB, pair.key, 0, &small->op));
	assert_ok(await(first));
	assert_ok(await(last));
	assert_ok(await(small));
	cr_assert_lt(first->moment, last->moment);
	cr_assert_lt(small->moment, last->moment);
	assert_ok(flush_now());
}

static void assert_method(uint8_t *buffer, size_t len, bool native)
{
	uint64_t natives = counter(pair.rt, "ops.native");
	uint64_t emulations = counter(pair.rt, "ops.emulated");
	uint64_t sent = counter(pair.rt, "rail.*.tx_bytes");

	in_case("%zu bytes", len);
	assert_ok(write_now(buffer, len, pair.key, 0));
	assert_at_least(counter(pair.rt, "rail.*.tx_bytes") - sent, len);
	assert_ok(read_now(buffer, len, pair.key, 0));
	assert_equal(counter(pair.rt, "ops.native") - natives, native ? 2 : 0);
	assert_equal(counter(pair.rt, "ops.emulated") - emulations, native ? 0 : 2);
}

static void assert_methods(uint8_t *buffer, bool is_registered)
{
	const size_t least = native_from(is_registered);
	const size_t lens[] = {SMALL, least - 1, least, LARGE};

	for (size_t i = 0; i < LENGTH(lens); i++)
		assert_method(buffer, lens[i], transfer_is_native(lens[i], is_registered));
}

Scenario(transfers, large_ones_are_native_unless_a_setting_says_otherwise)
{
	uint8_t *buffer = buffer_new(LARGE);

	need_target_to_serve();
	pair_open();
	assert_methods(buffer, false);
	register_local(buffer, LARGE, 0);
	assert_methods(buffer, true);
}

Scenario(transfers, are_emulated_for_a_target_that_allows_nothing_else)
{
	uint8_t *data = pattern_new(LARGE, 1);

	pair.rt = runtime_open(NULL);
	setenv("FABRT_RMA", "emulated", 1);
	pair.target = target_start("127.0.0.1:0", NULL);
	pair.key = &pair.target->shared->key;
	pair.peer = connect_now(pair.rt, pair.target->address);
	assert_method(buffer_new(LARGE), LARGE, false);
	assert_ok(write_now(data, LARGE, pair.key, 0));
	assert_bytes(pair.target->shared->memory, data, LARGE);
}

Scenario(transfers, each_segment_has_its_own_key_and_offset)
{
	static const size_t lens[] = {100, 0, 4 * KIB, MIB + 1, 1, 64 * KIB, 4 * KIB, 200 * KIB};
	const size_t slot = 2 * MIB, total = LENGTH(lens) * slot;
	uint8_t *local = pattern_new(total, 1);
	uint8_t *expected = buffer_new(total);
	uint8_t *gathered = buffer_new(total);
	fabrt_segment_t segments[LENGTH(lens)];
	fabrt_mem_t mem;

	pair_open();
	mem = register_local(local, total, 0).mem;
	for (size_t i = 0; i < LENGTH(lens); i++) {
		size_t start = total - (i + 1) * slot;

		segments[i] = (fabrt_segment_t){
			.mem = i % 2 ? mem : (fabrt_mem_t){0},
			.addr = local + i * slot,
			.len = lens[i],
			.key = &target_register(start, slot, ALL_RIGHTS)->key,
			.offset = 11 * i,
		};
		memcpy(expected + start + 11 * i, segments[i].addr, lens[i]);
		memcpy(gathered + i * slot, segments[i].addr, lens[i]);
	}
	assert_ok(writev_now(segments, LENGTH(segments)));
	assert_bytes(pair.target_memory, expected, total);

	memset(local, 0, total);
	assert_ok(readv_now(segments, LENGTH(segments)));
	assert_bytes(local, gathered, total);
}

Scenario(transfers, neighbouring_segments_are_not_confused)
{
	const size_t page = 4 * KIB, pages = 600;
	fabrt_segment_t *segments = buffer_new(pages * sizeof(*segments));
	uint8_t *local = pattern_new(pages * page, 1);
	uint8_t *expected = buffer_new(16 * MIB);
	const fabrt_key_t *keys[2];

	pair_open();
	keys[0] = pair.key;
	keys[1] = &target_register(8 * MIB, 8 * MIB, ALL_RIGHTS)->key;
	/* Sequences of pages that are adjacent on both sides, broken by a change of key or by a
	 * gap. */
	for (size_t i = 0; i < pages; i++) {
		size_t key = i / 50 % 2;
		size_t offset = (i + i / 70) * page;

		segments[i] = (fabrt_segment_t){
			.addr = local + i * page, .len = page, .key = keys[key], .offset = offset};
		memcpy(expected + key * 8 * MIB + offset, local + i * page, page);
	}
	assert_ok(writev_now(segments, pages));
	assert_bytes(pair.target_memory, expected, 16 * MIB);

	memset(local, 0, pages * page);
	assert_ok(readv_now(segments, pages));
	assert_bytes(local, pattern_new(pages * page, 1), pages * page);
}

Scenario(transfers, a_vector_has_from_none_to_a_million_segments)
{
	fabrt_segment_t *segments = buffer_new((MAX_SEGMENTS + 1) * sizeof(*segments));
	uint8_t *local = pattern_new(MAX_SEGMENTS + 1, 1);

	pair_open();
	assert_ok(writev_now(NULL, 0));
	assert_ok(readv_now(NULL, 0));

	/* Most segments are empty: a million native transfers would take many seconds. */
	for (size_t i = 0; i <= MAX_SEGMENTS; i++)
		segments[i] = (fabrt_segment_t){
			.addr = local + i, .len = i % 128 == 127, .key = pair.key, .offset = i};
	assert_status(fabrt_writev(pair.rt, pair.peer, segments, MAX_SEGMENTS + 1, never()),
		      -E2BIG);
	assert_status(fabrt_readv(pair.rt, pair.peer, segments, MAX_SEGMENTS + 1, never()), -E2BIG);
	assert_ok(writev_now(segments, MAX_SEGMENTS));
	for (size_t i = 0; i < MAX_SEGMENTS; i++)
		assert_equal(pair.target_memory[i], segments[i].len ? local[i] : 0);

	memset(local, 0, MAX_SEGMENTS);
	assert_ok(readv_now(segments, MAX_SEGMENTS));
	assert_bytes(local, pair.target_memory, MAX_SEGMENTS);
}

static void assert_vector_refused(fabrt_segment_t bad, int status)
{
	fabrt_segment_t segments[] = {{.addr = pattern_new(8, 1), .len = 8, .key = pair.key}, bad};

	assert_status(fabrt_writev(pair.rt, pair.peer, segments, 2, never()), status);
	assert_status(fabrt_readv(pair.rt, pair.peer, segments, 2, never()), status);
}

Scenario(transfers, a_segment_must_lie_in_the_region_that_it_names)
{
	uint8_t *local = pattern_new(300, 1);
	fabrt_mem_t mem;

	pair_open();
	mem = register_local(local + 100, 100, 0).mem;
	assert_vector_refused((fabrt_segment_t){mem, local + 99, 2, .key = pair.key}, -ERANGE);
	assert_vector_refused((fabrt_segment_t){mem, local + 100, 101, .key = pair.key}, -ERANGE);
	assert_vector_refused((fabrt_segment_t){mem, local + 250, 1, .key = pair.key}, -ERANGE);
	assert_ok(fabrt_deregister(pair.rt, mem, NULL));
	assert_vector_refused((fabrt_segment_t){mem, local + 100, 100, .key = pair.key}, -ENOENT);

	assert_ok(flush_now());
	assert_filled(pair.target_memory, 300, 0);
}

static uint8_t *vast_new(void)
{
	int fd = memfd_create("vast", MFD_CLOEXEC);
	uint8_t *vast;

	assert_ok(ftruncate(fd, 3 * VAST_CHUNK));
	vast = vast_map(fd);
	cr_assert_not_null(vast);
	close(fd);
	return vast;
}

static const fabrt_key_t *target_vast_key(void)
{
	return &((const struct registration *)command(METHOD_REGISTER_VAST, NULL, 0))->key;
}

/* The first offset of each chunk in a vast mapping. In the target's memory the chunks are
 * adjacent. */
static const size_t vast_places[] = {0, VAST_CHUNK, VAST_TAIL};

static void assert_vast_matches(const uint8_t *vast)
{
	for (size_t i = 0; i < LENGTH(vast_places); i++) {
		const uint8_t *expected = pattern_new(VAST_CHUNK, i);

		in_case("chunk %zu", i);
		assert_bytes(vast + vast_places[i], expected, VAST_CHUNK);
		assert_bytes(pair.target_memory + i * VAST_CHUNK, expected, VAST_CHUNK);
	}
}

Scenario(transfers, one_write_moves_more_than_4_gib)
{
	uint8_t *vast = vast_new();

	need_target_to_serve();
	pair_open();
	for (size_t i = 0; i < LENGTH(vast_places); i++)
		pattern_fill(vast + vast_places[i], VAST_CHUNK, i);
	assert_ok(write_now(vast, VAST_LEN, target_vast_key(), 0));
	assert_vast_matches(vast);
}

Scenario(transfers, one_read_moves_more_than_4_gib)
{
	uint8_t *vast = vast_new();

	need_target_to_serve();
	pair_open();
	for (size_t i = 0; i < LENGTH(vast_places); i++)
		pattern_fill(pair.target_memory + i * VAST_CHUNK, VAST_CHUNK, i);
	assert_ok(read_now(vast, VAST_LEN, target_vast_key(), 0));
	assert_vast_matches(vast);
}

Scenario(transfers, offsets_past_4_gib_land_where_they_should)
{
	fabrt_atomic_t swap = {.kind = FABRT_ATOMIC_SWAP, .width = 8, .operand = UINT64_MAX};
	uint8_t *data = pattern_new(MIB, 1);
	uint8_t *back = buffer_new(MIB);
	const struct registration *vast, *window;
	uint8_t *tail;

	need_target_to_serve();
	pair_open();
	vast = command(METHOD_REGISTER_VAST, NULL, 0);
	tail = pair.target_memory + 2 * VAST_CHUNK;
	for (size_t len = SMALL; len <= MIB; len += MIB - SMALL) {
		assert_ok(write_now(data, len, &vast->key, VAST_TAIL + MARGIN));
		assert_framed(tail, data, len);
		assert_ok(read_now(back, len, &vast->key, VAST_TAIL + MARGIN));
		assert_bytes(back, data, len);
	}
	assert_ok(atomic_now(swap, &vast->key, VAST_LEN - 8, NULL));
	assert_filled(tail + VAST_CHUNK - 8, 8, 0xff);

	window = target_window(vast->mem, VAST_TAIL, MIB, ALL_RIGHTS);
	assert_ok(write_now(data, MIB, &window->key, 0));
	assert_bytes(tail, data, MIB);
	assert_filled(pair.target_memory, 2 * VAST_CHUNK, 0);
}
