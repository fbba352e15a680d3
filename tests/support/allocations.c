#include "allocations.h"

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZER_OWNS_MALLOC
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZER_OWNS_MALLOC
#endif
#endif

static atomic_size_t *_Atomic tally;
static _Thread_local bool is_excused;

static void count_one(void)
{
	atomic_size_t *counter = tally;

	if (counter && !is_excused)
		++*counter;
}

#ifdef SANITIZER_OWNS_MALLOC

/* The sanitizers call this hook, if the program defines it. */
void __sanitizer_malloc_hook(const volatile void *block, size_t size);

void __sanitizer_malloc_hook(const volatile void *block, size_t size)
{
	(void)block;
	(void)size;
	count_one();
}

#else

/* A program's own definitions take the place of glibc's, in every library too. */
void *malloc(size_t size);
void *calloc(size_t count, size_t size);
void *realloc(void *block, size_t size);
void *aligned_alloc(size_t alignment, size_t size);
int posix_memalign(void **block, size_t alignment, size_t size);

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size)
{
	count_one();
	return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	count_one();
	return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
	count_one();
	return __libc_realloc(block, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
	count_one();
	return __libc_memalign(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
	void *aligned = aligned_alloc(alignment, size);

	if (!aligned)
		return ENOMEM;
	*block = aligned;
	return 0;
}

#endif

/* The verbs provider calls this for each read of its event queue, and librdmacm allocates an event
 * even if there is none. */
int rdma_get_cm_event(void *channel, void **event);

int rdma_get_cm_event(void *channel, void **event)
{
	int (*next)(void *, void **) = dlsym(RTLD_NEXT, "rdma_get_cm_event");
	bool was_excused = is_excused;
	int rc;

	is_excused = true;
	rc = next(channel, event);
	is_excused = was_excused;
	return rc;
}

void allocations_count_in(atomic_size_t *counter)
{
	tally = counter;
}

void allocations_excuse(bool excused)
{
	is_excused = excused;
}
