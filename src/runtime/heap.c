#include "runtime/heap.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

NOINLINE void *heap_alloc(size_t size)
{
	return malloc(size);
}

void *heap_alloc_zeroed(size_t size)
{
	return calloc(1, size);
}

void *heap_resize(void *block, size_t size)
{
	return realloc(block, size);
}

NOINLINE void heap_free(void *block)
{
	free(block);
}

/* free alone keeps the pages while any block above them is in use. */
void heap_release(void *block, size_t size)
{
	size_t page = (size_t)getpagesize(), lead = -(uintptr_t)block % page;
	if (size >= lead + page)
		madvise((char *)block + lead, (size - lead) / page * page, MADV_DONTNEED);
	free(block);
}
