/* Regions whose mapping allows less than their rights. Both sides are in this process, so a fault
 * at the owner fails the test. */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "../rails/log.h"
#include "seccomp.h"
#include "variant.h"

/* Each third of the mapping can have its own protection. */
#define THIRD (3 * MIB)
#define MAPPED (3 * THIRD)

static const fabrt_atomic_t load = {.kind = FABRT_ATOMIC_LOAD, .width = 8};
static const fabrt_atomic_t add = {.kind = FABRT_ATOMIC_ADD, .width = 8};
static const size_t sizes[] = {SMALL, THIRD};

static fabrt_t *owner;
static uint8_t *mapping;
static const uint8_t *original;

static void open_both(const char *owner_settings)
{
	owner = runtime_open(owner_settings);
	pair.rt = runtime_open(NULL);
	pair.events = events_of(pair.rt);
	pair.peer =
		connect_now(pair.rt, text_new("127.0.0.1:%d", fabrt_listen(owner, "127.0.0.1:0")));
	mapping = mmap(NULL, MAPPED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	cr_assert_neq(mapping, MAP_FAILED);
	original = pattern_new(MAPPED, 1);
	memcpy(mapping, original, MAPPED);
}

static void protect(size_t offset, size_t len, int protection)
{
	assert_ok(mprotect(mapping + offset, len, protection));
}

static struct registration register_mapping(uint32_t access)
{
	fabrt_region_t region = {.addr = mapping, .len = MAPPED, .access = access};
	struct registration made;

	assert_ok(fabrt_register(owner, &region, &made.mem));
	assert_ok(fabrt_key(owner, made.mem, &made.key));
	return made;
}

static struct registration window_on(fabrt_mem_t of, size_t offset, uint32_t access)
{
	struct registration made;

	assert_ok(fabrt_window(owner, of, offset, MAPPED - offset, access, &made.mem));
	assert_ok(fabrt_key(owner, made.mem, &made.key));
	return made;
}

/* Tries each kind of access on the third at @at, which the key has at @offset. */
static void assert_allows(const fabrt_key_t *key, uint64_t offset, size_t at, int protection)
{
	int loading = protection & PROT_READ ? 0 : -EACCES;
	int storing = protection & PROT_WRITE ? 0 : -EACCES;

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		uint8_t *data = pattern_new(sizes[i], next_moment()),
			*fetched = buffer_new(sizes[i]);
		struct outcome *written;

		in_case("%zu bytes at %zu, with protection %d", sizes[i], at, protection);
		written = start_write(data, sizes[i], key, offset);
		assert_ends(written, storing);
		assert_equal(written->result.in_doubt, 0);
		assert_status(read_now(fetched, sizes[i], key, offset), loading);
		if (loading == 0)
			assert_bytes(fetched, storing == 0 ? data : original + at, sizes[i]);
		if (storing == 0)
			memcpy(mapping + at, original + at, sizes[i]);
	}
	assert_status(atomic_now(load, key, offset, NULL), loading);
	assert_status(atomic_now(add, key, offset, NULL), storing);
	assert_echoes(pair.rt, pair.peer);
}

Scenario(mappings, read_only_memory_refuses_stores_through_regions_and_windows)
{
	struct registration region, window;

	open_both(NULL);
	protect(0, MAPPED, PROT_READ);
	region = register_mapping(ALL_RIGHTS);
	assert_allows(&region.key, 0, 0, PROT_READ);
	window = window_on(register_mapping(0).mem, THIRD, ALL_RIGHTS);
	assert_allows(&window.key, 0, THIRD, PROT_READ);
	window = window_on(window_on(region.mem, 0, 0).mem, THIRD, ALL_RIGHTS);
	assert_allows(&window.key, THIRD, 2 * THIRD, PROT_READ);
}

Scenario(mappings, read_only_memory_is_still_read_natively)
{
	struct registration region;

	if (rails_are_rdma() && rails_have_rma())
		cr_skip_test("the MR cache of verbs registers all memory for writing");
	open_both(NULL);
	protect(0, MAPPED, PROT_READ);
	region = register_mapping(ALL_RIGHTS);
	assert_ok(read_now(buffer_new(MAPPED), MAPPED, &region.key, 0));
	assert_equal(counter(pair.rt, "ops.native"), transfer_is_native(MAPPED, false));
}

static void assert_each_third_allows_its_own(void)
{
	static const int protections[] = {PROT_READ | PROT_WRITE, PROT_READ, PROT_NONE};
	struct registration region;

	for (size_t i = 0; i < LENGTH(protections); i++)
		protect(i * THIRD, THIRD, protections[i]);
	region = register_mapping(ALL_RIGHTS);
	for (size_t i = 0; i < LENGTH(protections); i++)
		assert_allows(&region.key, i * THIRD, i * THIRD, protections[i]);
	assert_status(write_now(buffer_new(SMALL), SMALL, &region.key, THIRD - 1), -EACCES);
	assert_status(read_now(buffer_new(SMALL), SMALL, &region.key, 2 * THIRD - 1), -EACCES);
	assert_bytes(mapping, original, 2 * THIRD);
}

Scenario(mappings, each_part_of_a_region_allows_what_its_mapping_does)
{
	open_both(NULL);
	assert_each_third_allows_its_own();
}

/* Before Linux 6.11, the maps file has no ioctl. */
Scenario(mappings, the_text_of_the_maps_file_gives_the_same_answers)
{
	setenv("FABRT_PROVIDER", "socket", 1);
	open_both(NULL);
	cr_assert(forbid_system_call(SYS_ioctl));
	assert_each_third_allows_its_own();
}

Scenario(mappings, memory_that_becomes_writable_takes_stores)
{
	struct registration region;

	open_both(NULL);
	protect(0, MAPPED, PROT_READ);
	region = register_mapping(ALL_RIGHTS);
	assert_allows(&region.key, 0, 0, PROT_READ);
	protect(0, MAPPED, PROT_READ | PROT_WRITE);
	assert_allows(&region.key, 0, 0, PROT_READ | PROT_WRITE);
}

static size_t count_warnings(struct capture capture)
{
	size_t count = 0;

	for (const char *at = capture_end(capture); (at = strstr(at, "has read-only pages")); at++)
		count++;
	return count;
}

Scenario(mappings, a_right_that_the_mapping_lacks_is_logged_once_for_each_region)
{
	struct registration region;
	struct capture capture;

	open_both("log=warn");
	capture = capture_begin();
	register_mapping(ALL_RIGHTS);
	protect(THIRD, THIRD, PROT_READ);
	region = register_mapping(FABRT_REMOTE_READ);
	assert_equal(count_warnings(capture), 0);

	capture = capture_begin();
	register_mapping(FABRT_REMOTE_WRITE);
	assert_equal(count_warnings(capture), 1);

	capture = capture_begin();
	window_on(region.mem, 0, FABRT_REMOTE_ATOMIC);
	window_on(region.mem, 0, FABRT_REMOTE_WRITE);
	assert_equal(count_warnings(capture), 1);
}
