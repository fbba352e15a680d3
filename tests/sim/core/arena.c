#include "core/arena.h"

#include <string.h>
#include <sys/mman.h>

#include "core/report.h"

/* These are weak, and so NULL without AddressSanitizer. */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *at, size_t len);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *at, size_t len);

struct poisoned {
	struct poisoned *next;
	uint8_t *bytes;
	size_t len;
};

static uint8_t *base;
static size_t used;
static struct poisoned *all_poisoned;

static size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

static void asan_unpoison(const uint8_t *bytes, size_t len)
{
	if (__asan_unpoison_memory_region)
		__asan_unpoison_memory_region(bytes, len);
}

static void map_arena(void)
{
	base = mmap(NULL, 2 * ARENA_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
		    -1, 0);
	CHECK(base != MAP_FAILED && mprotect(base, ARENA_SIZE, PROT_READ | PROT_WRITE) == 0,
	      "no memory for the arena");
}

bool arena_is_in_reserved(const void *address)
{
	return (uintptr_t)address - (uintptr_t)(base + ARENA_SIZE) < ARENA_SIZE;
}

void arena_reset(void)
{
	if (!base)
		map_arena();
	asan_unpoison(base, used);
	used = 0;
	all_poisoned = NULL;
}

static void *take(size_t size)
{
	void *block = base + used;
	used += round_up(size, _Alignof(max_align_t));
	CHECK(used <= ARENA_SIZE, "the run has outgrown its arena");
	return block;
}

void *arena_new(size_t size)
{
	return memset(take(size), 0, size);
}

void *arena_copy(const void *from, size_t len)
{
	return memcpy(take(len), from, len);
}

uint8_t *arena_new_poisoned(size_t len)
{
	struct poisoned *block = take(sizeof *block);
	*block = (struct poisoned){all_poisoned, take(len), len};
	all_poisoned = block;
	arena_poison(block->bytes, len);
	return block->bytes;
}

void arena_poison(uint8_t *bytes, size_t len)
{
	size_t lead = (uintptr_t)bytes % 8;
	memset(bytes, POISON, len);
	if (__asan_poison_memory_region)
		__asan_poison_memory_region(bytes - lead, round_up(lead + len, 8));
}

void arena_unpoison(uint8_t *bytes, size_t len)
{
	asan_unpoison(bytes, len);
	CHECK(bytes_all_are(bytes, len, POISON),
	      "memory has been written while no operation was using it");
}

void arena_audit(void)
{
	for (struct poisoned *block = all_poisoned; block; block = block->next)
		arena_unpoison(block->bytes, block->len);
}

bool bytes_all_are(const uint8_t *bytes, size_t len, uint8_t value)
{
	return len == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, len - 1) == 0);
}
