#include "rail/local/ring.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "runtime/error.h"
#include "runtime/forks.h"

/* F_SEAL_FUTURE_WRITE keeps the creator's mapping writable, and forbids any other writable one. */
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL)

static size_t size_for(size_t capacity)
{
	return sizeof(struct ring_memory) + capacity;
}

static int map(struct ring *ring, int fd, size_t capacity, int protection)
{
	void *memory = mmap(NULL, size_for(capacity), protection, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return fail_errno("cannot map a ring");
	madvise(memory, size_for(capacity), MADV_DONTFORK);
	*ring = (struct ring){.memory = memory, .capacity = capacity};
	return 0;
}

/* Growing a file past RLIMIT_FSIZE would kill the process with SIGXFSZ. */
static int set_size(int fd, size_t size)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
		return fail(-EFBIG, "a ring of %zu bytes exceeds the file size limit (ulimit -f)",
			    size);
	return ftruncate(fd, (off_t)size) < 0 ? fail_errno("cannot size a ring") : 0;
}

int ring_create(struct ring *ring)
{
	int fd = fd_own(memfd_create("fabrt", MFD_CLOEXEC | MFD_ALLOW_SEALING));
	if (fd < 0)
		return fail_errno("cannot create a memfd");
	int rc = set_size(fd, size_for(RING_CAPACITY));
	if (rc == 0)
		rc = map(ring, fd, RING_CAPACITY, PROT_READ | PROT_WRITE);
	if (rc == 0 && fcntl(fd, F_ADD_SEALS, SEALS) < 0)
		rc = fail_errno("cannot seal a ring");
	if (rc < 0)
		fd_close(fd);
	return rc < 0 ? rc : fd;
}

/* A hugetlbfs memfd can be sealed too, but reading it raises SIGBUS if huge pages run out. */
static bool cannot_fault(int fd)
{
	struct statfs system;
	int seals = fcntl(fd, F_GET_SEALS);
	return seals >= 0 && seals & F_SEAL_SHRINK && fstatfs(fd, &system) == 0 &&
	       system.f_type == TMPFS_MAGIC;
}

int ring_map(struct ring *ring, int fd)
{
	struct stat file;
	if (!cannot_fault(fd) || fstat(fd, &file) < 0)
		return fail(-EPROTO, "the peer's ring is not a sealed memfd");
	size_t capacity = (size_t)file.st_size - sizeof(struct ring_memory);
	if (capacity < RING_MIN_CAPACITY || capacity > RING_MAX_CAPACITY ||
	    capacity & (capacity - 1))
		return fail(-EPROTO, "the peer's ring has an invalid size");
	return map(ring, fd, capacity, PROT_READ);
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
