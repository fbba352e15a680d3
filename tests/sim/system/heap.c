#include "system/heap.h"

#include <stdlib.h>
#include <string.h>

#include "core/report.h"

/* So that a use before initialisation or after free goes wrong, and in the same way in each run.
 * Only frames and copies are longer than this, and filling those would take most of the time. */
enum {
	JUNK = 0xa5,
	MAX_JUNK = 4096,
};

struct block {
	struct list node;
	struct process *owner;
	size_t size;
	_Alignas(max_align_t) uint8_t bytes[];
};

void *heap_alloc(size_t size)
{
	if (process_is_denied("memory"))
		return NULL;
	struct block *block = malloc(sizeof *block + size);
	CHECK(block, "the real heap has no %zu bytes", size);
	block->owner = running;
	block->size = size;
	list_append(&running->blocks, &block->node);
	return memset(block->bytes, JUNK, min_u64(size, MAX_JUNK));
}

void *heap_alloc_zeroed(size_t size)
{
	void *bytes = heap_alloc(size);
	return bytes ? memset(bytes, 0, size) : NULL;
}

/* Always moves. */
void *heap_resize(void *block, size_t size)
{
	void *moved = heap_alloc(size);
	if (moved && block) {
		memcpy(moved, block, min_u64(size, container_of(block, struct block, bytes)->size));
		heap_free(block);
	}
	return moved;
}

void heap_free(void *block)
{
	if (!block)
		return;
	struct block *whole = container_of(block, struct block, bytes);
	CHECK(whole->owner == running, "a block is freed twice, or by another runtime");
	list_remove(&whole->node);
	memset(whole, JUNK, sizeof *whole + min_u64(whole->size, MAX_JUNK));
	__asm__ volatile("" : : "r"(whole) : "memory"); /* or the compiler drops the fill */
	free(whole);
}

void heap_reclaim(struct process *process)
{
	list_each (node, &process->blocks)
		free(container_of(node, struct block, node));
	list_init(&process->blocks);
}
