/* Memory from fabrt_alloc, and what its holder on this host does without the owner. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "memfds.h"
#include "owner.h"

static struct outcome *start_add(const fabrt_key_t *key, uint64_t offset, uint32_t flags)
{
	struct outcome *added = outcome_with(flags);

	assert_ok(fabrt_atomic(pair.rt, pair.peer, &add_one, key, offset, &added->op));
	return added;
}

Scenario(alloc, gives_zeroed_pages_until_the_deregister_or_the_close)
{
	const size_t lens[] = {1, SMALL, LARGE};
	uint8_t *second;

	owner_listen(NULL);
	for (size_t i = 0; i < LENGTH(lens); i++) {
		struct allocation memory = allocate(lens[i], ALL_RIGHTS);

		assert_equal((uintptr_t)memory.addr % (size_t)sysconf(_SC_PAGESIZE), 0);
		assert_filled(memory.addr, lens[i], 0);
		memset(memory.addr, POISON, lens[i]);
		second = mremap(memory.addr, 0, lens[i], MREMAP_MAYMOVE);
		assert_ends(start_deregister(&memory), 0);
		assert_filled(second, lens[i], POISON);
		assert_ok(munmap(second, lens[i]));
		assert_equal(region_mappings("") + count_fds(REGION_MEMFD), 0);
	}
	allocate(SMALL, 0);
	runtime_close(owner.rt);
	assert_equal(region_mappings("") + count_fds(REGION_MEMFD), 0);
}

Scenario(alloc, refuses_bad_arguments_and_leaves_nothing)
{
	fabrt_mem_t mem = {1};
	void *addr = &mem;

	owner_listen(NULL);
	assert_status(fabrt_alloc(owner.rt, 0, 0, &addr, &mem), -EINVAL);
	cr_assert(addr == NULL && mem.id == 0);
	assert_status(fabrt_alloc(NULL, 1, 0, &addr, &mem), -EINVAL);
	assert_status(fabrt_alloc(owner.rt, 1, 0, NULL, &mem), -EINVAL);
	assert_status(fabrt_alloc(owner.rt, 1, 0, &addr, NULL), -EINVAL);
	assert_status(fabrt_alloc(owner.rt, 1, 1 << 3, &addr, &mem), -EINVAL);
	assert_status(fabrt_alloc(owner.rt, SIZE_MAX, 0, &addr, &mem), -ENOMEM);
	assert_status(fabrt_alloc(owner.rt, SIZE_MAX / 4, 0, &addr, &mem), -ENOMEM);
	limit_fds(getpid(), 0);
	assert_status(fabrt_alloc(owner.rt, 1, 0, &addr, &mem), -EMFILE);
	lift_limits(getpid());
	assert_equal(region_mappings("") + count_fds(REGION_MEMFD), 0);
}

/* Counts this process's mappings of such memory that have this flag in /proc/self/smaps. */
static size_t mappings_with_flag(const char *flag)
{
	FILE *maps = fopen("/proc/self/smaps", "re");
	bool is_region = false;
	char line[512];
	size_t count = 0;

	cr_assert_not_null(maps);
	while (fgets(line, sizeof(line), maps)) {
		is_region |= strstr(line, REGION_MEMFD) != NULL;
		if (!strstr(line, "VmFlags:"))
			continue;
		count += is_region && strstr(line, flag);
		is_region = false;
	}
	fclose(maps);
	return count;
}

Scenario(alloc, asks_for_huge_pages_on_both_sides)
{
	bool kernel_has_them = madvise(NULL, 0, MADV_HUGEPAGE) == 0;

	owner_open(NULL, NULL);
	allocate_mapped(4 * MIB);
	assert_equal(mappings_with_flag(" sh "), 2);
	assert_equal(mappings_with_flag(" hg "), kernel_has_them ? 2 : 0);
}

Scenario(alloc, leaves_a_forked_child_the_owners_mapping_but_no_fd_and_no_holders_mapping)
{
	struct allocation memory;
	pid_t child;
	int status;

	owner_open(NULL, NULL);
	memory = allocate_mapped(8);
	assert_equal(region_mappings(""), 2);
	child = fork_dependent();
	if (child == 0) {
		memory.addr[0] = (uint8_t)region_mappings("");
		memory.addr[1] = (uint8_t)count_fds(REGION_MEMFD);
		_exit(0);
	}
	assert_equal(waitpid(child, &status, 0), child);
	assert_equal(status, 0);
	assert_equal(memory.addr[0], 1);
	assert_equal(memory.addr[1], 0);
}

/* The holder's peer timeout passes meanwhile. */
Scenario(mapped, operations_need_nothing_of_the_owner_after_the_first)
{
	uint8_t *data = pattern_new(LARGE, 1), *back = buffer_new(LARGE);
	uint64_t rounds = 0, end_ms, mapped, emulated;
	struct allocation memory;

	owner_open(LONG_TIMEOUT, SHORT_TIMEOUT);
	memory = allocate(8 + LARGE, ALL_RIGHTS);
	assert_ok(atomic_now((fabrt_atomic_t){.width = 8}, &memory.key, 0, NULL));
	mapped = counter(pair.rt, "ops.mapped");
	emulated = counter(pair.rt, "ops.emulated") + counter(pair.rt, "ops.native");
	for (end_ms = now_ms() + SHORT_TIMEOUT_MS * 3 / 2; now_ms() < end_ms; rounds++) {
		struct outcome *wrote = start_write(data, LARGE, &memory.key, 8);
		struct outcome *added = start_add(&memory.key, 0, FABRT_FENCE);
		struct outcome *read = outcome_with(FABRT_FENCE);

		assert_ok(fabrt_read(pair.rt, pair.peer, back, LARGE, &memory.key, 8, &read->op));
		struct outcome *flushed = start_flush();
		usleep(SHORT_TIMEOUT_MS * 1000 / 8); /* so that each liveness tick sees these */
		assert_ok(await_alone(flushed));
		assert_ok(wrote->result.status | added->result.status | read->result.status);
		assert_equal(added->result.value, rounds);
	}
	assert_bytes(memory.addr + 8, data, LARGE);
	assert_bytes(back, data, LARGE);
	assert_equal(word_in(&memory), rounds);
	assert_equal(counter(pair.rt, "ops.mapped") - mapped, 3 * rounds);
	assert_equal(counter(pair.rt, "ops.emulated") + counter(pair.rt, "ops.native"), emulated);
	assert_echoes(pair.rt, pair.peer);
}

Scenario(mapped, a_progress_thread_needs_no_step_on_either_side)
{
	uint8_t *data = pattern_new(LARGE, 1);
	struct allocation memory;
	struct outcome *wrote, *added;

	owner_open(LONG_TIMEOUT, LONG_TIMEOUT " progress=thread");
	memory = allocate_mapped(8 + LARGE);
	wrote = start_write(data, LARGE, &memory.key, 8);
	added = start_add(&memory.key, 0, FABRT_FENCE);
	for (uint64_t end_ms = now_ms() + WAIT_TIMEOUT_MS; word_in(&memory) == 0; usleep(1000))
		cr_assert_lt(now_ms(), end_ms);
	assert_bytes(memory.addr + 8, data, LARGE);
	assert_ok(await_alone(wrote));
	assert_ok(await_alone(added));
}

/* With this timeout, no probe comes in time to remind the holder of the drain. */
Scenario(mapped, a_drain_ends_with_the_last_copy_of_a_holder_that_does_not_step)
{
	const char *timeout = "peer_timeout_ms=3600000";
	uint8_t *data = pattern_new(BULK, 1);
	struct outcome *wrote[8], *drained = outcome_new();
	struct allocation memory;

	owner_open(timeout, text_new("%s progress=thread", timeout));
	memory = allocate_mapped(BULK);
	for (size_t i = 0; i < LENGTH(wrote); i++)
		wrote[i] = start_write(data, BULK, &memory.key, 0);
	assert_ok(fabrt_drain(owner.rt, &drained->op));
	for (uint64_t end_ms = now_ms() + WAIT_TIMEOUT_MS; drained->calls == 0;) {
		cr_assert_lt(now_ms(), end_ms);
		cr_assert_geq(fabrt_step(owner.rt, 100), 0);
	}
	assert_ok(drained->result.status);
	assert_bytes(memory.addr, data, BULK);
	for (size_t i = 0; i < LENGTH(wrote); i++)
		assert_ends(wrote[i], 0);
}

Scenario(mapped, a_key_is_mapped_only_if_the_mapping_allows_no_more_than_the_key)
{
	enum {
		R = FABRT_REMOTE_READ,
		W = FABRT_REMOTE_WRITE,
		A = FABRT_REMOTE_ATOMIC,
	};
	static const struct {
		uint32_t region, key;
		size_t writable, read_only;
	} cases[] = {
		{R | W | A, R | W | A, 1, 0},
		{R | W, R | W, 1, 0},
		{0, R | W | A, 1, 0},
		{R, R, 0, 1},
		{R | A, R | A, 0, 1},
		{W, W, 0, 0},
		{A, A, 0, 0},
		{W | A, W | A, 0, 0},
		{R | W, R, 0, 0},
		{0, R | A, 0, 0},
		{R, R | W | A, 0, 0},
	};

	owner_open(NULL, NULL);
	for (size_t i = 0; i < LENGTH(cases); i++) {
		uint32_t rights = cases[i].key;
		struct allocation region = allocate(LARGE, cases[i].region);
		struct allocation used =
			rights == cases[i].region ? region : window_on(&region, 0, LARGE, rights);
		uint8_t *data = pattern_new(4 * KIB, i);

		in_case("a key with %u to a region with %u", rights, cases[i].region);
		assert_status(await(start_add(&used.key, 0, 0)), rights & A ? 0 : -EACCES);
		assert_status(write_now(data, 4 * KIB, &used.key, 8), rights & W ? 0 : -EACCES);
		assert_status(read_now(data, 4 * KIB, &used.key, 8), rights & R ? 0 : -EACCES);
		assert_equal(word_in(&region), (rights & A) != 0);
		assert_equal(region.addr[8] != 0, (rights & W) != 0);
		assert_equal(region_mappings("rw-s") - 1, cases[i].writable);
		assert_equal(region_mappings("r--s"), cases[i].read_only);
		assert_ends(start_deregister(&region), 0);
		assert_equal(region_mappings(""), 0);
	}
}

Scenario(mapped, a_window_keeps_its_bounds_and_its_alignment_within_a_page)
{
	const size_t at = 5 * KIB + 3;
	uint8_t *data = pattern_new(SMALL + 1, 1);
	struct allocation region, window;

	owner_open(NULL, NULL);
	region = allocate(MIB, 0);
	window = window_on(&region, at, SMALL, ALL_RIGHTS);
	use_once(&window);
	assert_status(await_alone(start_write(data, SMALL + 1, &window.key, 0)), -ERANGE);
	assert_status(await_alone(start_read(data, 1, &window.key, SMALL)), -ERANGE);
	assert_status(await_alone(start_add(&window.key, SMALL - 3, 0)), -ERANGE);
	assert_status(await_alone(start_add(&window.key, 0, 0)), -EINVAL);
	assert_filled(region.addr, MIB, 0);
	assert_ok(await_alone(start_add(&window.key, 5, 0)));
	assert_equal(window.addr[5], 1);
	assert_ok(await_alone(start_write(data, SMALL, &window.key, 0)));
	assert_filled(region.addr, at, 0);
	assert_bytes(window.addr, data, SMALL);
	assert_filled(window.addr + SMALL, MIB - at - SMALL, 0);
}

static void double_the_word(void *word, const fabrt_message_t *message)
{
	*(uint64_t *)word *= 2;
	if (message->request.id)
		assert_ok(fabrt_reply(message->rt, message->request, 0, NULL, 0));
}

Scenario(mapped, atomics_keep_their_order_with_messages_and_with_atomics_in_frames)
{
	struct allocation memory, served;
	struct outcome *added[300];
	uint64_t expected[LENGTH(added)], word = 0, random = 1, mapped;

	owner_open(NULL, NULL);
	memory = allocate(8, ALL_RIGHTS);
	served = window_on(&memory, 0, 8, FABRT_REMOTE_ATOMIC);
	assert_ok(fabrt_serve(owner.rt, METHOD_NOTE, double_the_word, memory.addr));
	for (size_t i = 0; i < LENGTH(added); i++) {
		uint64_t choice = random_next(&random) % 16;

		if (choice < 2) {
			(choice ? start_send : start_call)(METHOD_NOTE, NULL, 0);
			word *= 2;
		}
		added[i] = i % 3 ? outcome_without_ticket() : outcome_new();
		assert_ok(fabrt_atomic(pair.rt, pair.peer, &add_one,
				       choice == 2 || choice == 3 ? &served.key : &memory.key, 0,
				       &added[i]->op));
		expected[i] = word++;
		if (choice % 4 == 1)
			cr_assert_geq(fabrt_step(pair.rt, 0), 0);
		if (choice % 8 == 5)
			turn(0);
	}
	for (size_t i = 0; i < LENGTH(added); i++) {
		assert_ends(added[i], 0);
		assert_equal(added[i]->result.value, expected[i]);
	}

	in_case("behind an atomic in a frame, they wait for their mapping");
	assert_ok(flush_now());
	mapped = counter(pair.rt, "ops.mapped");
	start_add(&served.key, 0, 0);
	assert_ends(start_add(&memory.key, 0, 0), 0);
	assert_equal(counter(pair.rt, "ops.mapped") - mapped, 1);
}

/* Returns a write that has begun, and needs many more turns. */
static struct outcome *start_long_write(const struct allocation *to, uint32_t flags)
{
	struct outcome *wrote = outcome_with(flags);

	assert_ok(fabrt_write(pair.rt, pair.peer, pattern_new(BULK, 1), BULK, &to->key, 0,
			      &wrote->op));
	while (to->addr[0] == 0 && wrote->calls == 0)
		cr_assert_geq(fabrt_step(pair.rt, 0), 0);
	assert_filled(to->addr + BULK / 4, BULK - BULK / 4, 0);
	return wrote;
}

Scenario(mapped, a_large_copy_is_sliced_so_small_ones_pass_and_a_cancel_ends_it)
{
	struct allocation memory;
	struct outcome *wrote;
	size_t landed;

	owner_open(NULL, NULL);
	memory = allocate_mapped(BULK + 8);
	wrote = start_long_write(&memory, FABRT_NOTIFY);
	assert_ok(await_alone(start_write("x", 1, &memory.key, BULK)));
	assert_ok(fabrt_cancel(pair.rt, wrote->ticket));
	landed = strnlen((const char *)memory.addr, BULK);
	assert_status(await_alone(wrote), -ECANCELED);
	assert_equal(wrote->result.in_doubt, 1);

	in_case("a later write does not overtake the event");
	wrote = start_write("y", 1, &memory.key, BULK);
	for (int i = 0; i < 10; i++)
		cr_assert_geq(fabrt_step(pair.rt, 0), 0);
	assert_equal(memory.addr[BULK], 'x');
	assert_ends(wrote, 0);
	assert_status(journal_find(events_of(owner.rt), FABRT_EVENT_NOTIFY, 0)->status, -ECANCELED);
	assert_filled(memory.addr + landed, BULK - landed, 0);
}

Scenario(mapped, a_revoked_window_is_unmapped_before_its_deregister_ends)
{
	struct allocation region, window;
	struct outcome *wrote, *closed, *fenced;

	owner_open(NULL, NULL);
	region = allocate(BULK, 0);
	window = window_on(&region, 0, BULK, ALL_RIGHTS);
	use_once(&window);
	wrote = start_long_write(&window, 0);
	fenced = start_add(&window.key, 0, FABRT_FENCE);
	closed = start_deregister(&window);
	for (int i = 0; i < 10; i++)
		cr_assert_geq(fabrt_step(owner.rt, 0), 0);
	assert_equal(closed->calls, 0);
	assert_ends(closed, 0);
	assert_equal(region_mappings(""), 1);
	memset(region.addr, POISON, BULK);
	assert_ends(wrote, -EACCES);
	assert_equal(wrote->result.in_doubt, 1);
	assert_ends(fenced, -ECANCELED);
	assert_status(write_now("x", 1, &window.key, 0), -EACCES);
	assert_ends(start_add(&window.key, 0, 0), -EACCES);
	assert_filled(region.addr, BULK, POISON);
}

Scenario(mapped, a_holder_that_was_dropped_between_two_slices_copies_no_more)
{
	struct allocation region, window;
	struct outcome *wrote, *added, *closed;

	owner_open(NULL, NULL);
	region = allocate(BULK, 0);
	window = window_on(&region, 0, BULK, ALL_RIGHTS);
	use_once(&window);
	wrote = start_long_write(&window, 0);
	assert_ok(fabrt_disconnect(owner.rt, owner.holder));
	closed = start_deregister(&window);
	while (!closed->calls || !journal_find(events_of(owner.rt), FABRT_EVENT_PEER_DOWN, 0))
		cr_assert_geq(fabrt_step(owner.rt, 100), 0);
	assert_equal(journal_find(events_of(owner.rt), FABRT_EVENT_PEER_DOWN, 0)->in_doubt, 0);
	memset(region.addr, POISON, BULK);
	added = start_add(&window.key, 0, 0);
	assert_ends(wrote, -ECONNRESET);
	assert_ends(added, -ECONNRESET);
	await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
	assert_equal(region_mappings(""), 1);
	assert_filled(region.addr, BULK, POISON);
}

Scenario(mapped, a_vector_may_mix_mapped_keys_with_others)
{
	enum {
		SEGMENTS = 600, /* more grants than a socket holds */
		LEN = 3 * KIB,
	};
	uint8_t *data = pattern_new((size_t)SEGMENTS * LEN, 1);
	struct allocation region, windows[SEGMENTS];
	fabrt_segment_t segments[SEGMENTS];
	struct outcome *wrote[SEGMENTS], *all = outcome_with(FABRT_NOTIFY);

	owner_open(NULL, NULL);
	region = allocate((size_t)SEGMENTS * LEN, 0);
	for (size_t i = 0; i < SEGMENTS; i++) {
		windows[i] = window_on(&region, i * LEN, LEN,
				       i % 7 == 3 ? FABRT_REMOTE_WRITE : READ_WRITE);
		segments[i] = (fabrt_segment_t){
			.addr = data + i * LEN, .len = i % 2 ? LEN : 8, .key = &windows[i].key};
		wrote[i] = start_write(data + i * LEN, LEN, &windows[i].key, 0);
	}
	for (size_t i = 0; i < SEGMENTS; i++)
		assert_ends(wrote[i], 0);
	assert_bytes(region.addr, data, (size_t)SEGMENTS * LEN);
	pattern_fill(data, (size_t)SEGMENTS * LEN, 2);
	assert_ok(settle(all, fabrt_writev(pair.rt, pair.peer, segments, SEGMENTS, &all->op)));
	assert_equal(journal_count(events_of(owner.rt), FABRT_EVENT_NOTIFY), 1);
	for (size_t i = 0; i < SEGMENTS; i++)
		assert_bytes(windows[i].addr, segments[i].addr, segments[i].len);
	assert_ends(start_deregister(&region), 0);
	assert_equal(region_mappings(""), 0);
}

Scenario(mapped, both_sides_count_the_bytes_although_no_frame_is_sent)
{
	static const char *const names[] = {"rail.*.tx_bytes", "rail.*.rx_bytes", "frames.sent"};
	const uint64_t at_holder[] = {LARGE, SMALL, 0}, at_owner[] = {SMALL, LARGE, 0};
	uint64_t before[2][LENGTH(names)];
	struct allocation memory;

	owner_open(LONG_TIMEOUT, LONG_TIMEOUT);
	memory = allocate_mapped(LARGE);
	for (int i = 0; i < 2; i++) /* any probe of the new link has then been answered */
		assert_echoes(pair.rt, pair.peer);
	for (size_t i = 0; i < LENGTH(names); i++) {
		before[0][i] = counter(pair.rt, names[i]);
		before[1][i] = counter(owner.rt, names[i]);
	}
	assert_ok(await_alone(start_write(buffer_new(LARGE), LARGE, &memory.key, 0)));
	assert_ok(await_alone(start_read(buffer_new(SMALL), SMALL, &memory.key, 0)));
	for (size_t i = 0; i < LENGTH(names); i++) {
		in_case("%s", names[i]);
		assert_equal(counter(pair.rt, names[i]) - before[0][i], at_holder[i]);
		assert_equal(counter(owner.rt, names[i]) - before[1][i], at_owner[i]);
	}
}

static void assert_is_served_by_the_owner(const struct allocation *memory)
{
	assert_ends(start_add(&memory->key, 0, 0), 0);
	assert_ends(start_add(&memory->key, 0, 0), 0);
	assert_ok(write_now(pattern_new(LARGE, 1), LARGE, &memory->key, 8));
	assert_equal(word_in(memory), 2);
	assert_bytes(memory->addr + 8, pattern_new(LARGE, 1), LARGE);
	assert_equal(counter(pair.rt, "ops.mapped"), 0);
}

Scenario(mapped, rma_emulated_on_either_side_maps_nothing)
{
	for (int side = 0; side < 2; side++) {
		owner_open(side ? NULL : "rma=emulated", side ? "rma=emulated" : NULL);
		struct allocation memory = allocate(8 + LARGE, ALL_RIGHTS);

		assert_is_served_by_the_owner(&memory);
	}
}

Scenario(mapped, a_holder_without_a_free_fd_leaves_the_access_to_the_owner)
{
	owner_open(NULL, NULL);
	struct allocation memory = allocate(8 + LARGE, ALL_RIGHTS);

	limit_fds(getpid(), 0);
	assert_is_served_by_the_owner(&memory);
	lift_limits(getpid());
	allocate_mapped(8);
	assert_equal(counter(pair.rt, "ops.mapped"), 1);
}

Scenario(mapped, a_runtime_maps_at_most_8192_keys)
{
	const size_t limit = 8192;
	struct allocation region, window;

	owner_open(NULL, NULL);
	region = allocate(8, 0);
	for (size_t i = 0; i < limit + 8; i++) {
		window = window_on(&region, 0, 8, ALL_RIGHTS);
		assert_ok(fabrt_atomic(pair.rt, pair.peer, &add_one, &window.key, 0, NULL));
	}
	assert_ok(flush_now());
	assert_equal(word_in(&region), limit + 8);
	assert_equal(region_mappings(""), 1 + limit);
	assert_ends(start_deregister(&region), 0);
	allocate_mapped(8);
	assert_equal(region_mappings(""), 2);
}
