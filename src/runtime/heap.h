/* The allocator, which is thread-safe. The simulation links its own implementation. */
#ifndef FABRT_RUNTIME_HEAP_H
#define FABRT_RUNTIME_HEAP_H

#include "runtime/base.h"

void *heap_alloc(size_t size);
void *heap_alloc_zeroed(size_t size);
void *heap_resize(void *block, size_t size);
void heap_free(void *block);
/* Frees a block of @size bytes, and returns its pages to the operating system. */
void heap_release(void *block, size_t size);

#endif
