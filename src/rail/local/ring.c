#include "rail/local/ring.h"

#include <string.h>
#include <sys/mman.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "runtime/error.h"
#include "runtime/memfd.h"

static size_t size_for(size_t capacity)
{
	return sizeof(struct ring_memory) + capacity;
}

static void attach(struct ring *ring, void *memory, size_t capacity)
{
	madvise(memory, size_for(capacity), MADV_DONTFORK);
	*ring = (struct ring){.memory = memory, .capacity = capacity};
}

int ring_create(struct ring *ring)
{
	void *memory;
	int fd = memfd_open("fabrt", size_for(RING_CAPACITY), false, &memory);
	if (fd < 0)
		return fd;
	attach(ring, memory, RING_CAPACITY);
	ring->memory->sharing_state = SHARING_OPEN;
	return fd;
}

int ring_map(struct ring *ring, int fd)
{
	int64_t size = memfd_safe_size(fd);
	if (size < 0)
		return fail(-EPROTO, "the peer's ring is not a sealed memfd");
	size_t capacity = (size_t)size - sizeof(struct ring_memory);
	if (capacity < RING_MIN_CAPACITY || capacity > RING_MAX_CAPACITY ||
	    capacity & (capacity - 1))
		return fail(-EPROTO, "the peer's ring has an invalid size");
	void *memory = memfd_map(fd, 0, size_for(capacity), PROT_READ);
	if (!memory)
		return fail_errno("cannot map a ring");
	attach(ring, memory, capacity);
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->memory)
		munmap(ring->memory, size_for(ring->capacity));
	ring->memory = NULL;
}

void ring_copy_nontemporal(uint8_t *to, const uint8_t *from, size_t len)
{
	size_t done = 0;
#ifdef __SSE2__
	for (; len - done >= CACHE_LINE; done += CACHE_LINE)
#pragma GCC unroll 4
		for (size_t i = 0; i < CACHE_LINE; i += sizeof(__m128i))
			_mm_stream_si128((void *)(to + done + i),
					 _mm_loadu_si128((const void *)(from + done + i)));
	_mm_sfence(); /* later stores are not ordered after non-temporal ones */
#endif
	memcpy(to + done, from + done, len - done);
}
