#include "runtime/table.h"

#include <sodium.h>

#include "runtime/heap.h"

void table_init(struct table *table, size_t object_size)
{
	size_t unit = sizeof(struct table_slot);
	*table = (struct table){.slot_size = unit + (object_size + unit - 1) / unit * unit};
	randombytes_buf(&table->first_generation, sizeof table->first_generation);
}

void table_destroy(struct table *table)
{
	for (size_t i = 0; i < table->slots / TABLE_CHUNK_SLOTS; i++)
		heap_free(table->chunks[i]);
	heap_free(table->chunks);
	*table = (struct table){0};
}

/* The array of chunks grows by doubling, so it is full when @count is 0 or a power of two. */
static bool make_room_for_chunk(struct table *table, size_t count)
{
	if (count & (count - 1))
		return true;
	unsigned char **chunks = heap_resize(table->chunks, max_u64(2 * count, 1) * sizeof *chunks);
	if (chunks)
		table->chunks = chunks;
	return chunks != NULL;
}

NOINLINE bool table_grow(struct table *table)
{
	size_t count = table->slots / TABLE_CHUNK_SLOTS;
	if (table->slots >> TABLE_INDEX_BITS || !make_room_for_chunk(table, count))
		return false;
	table->chunks[count] = heap_alloc(TABLE_CHUNK_SLOTS * table->slot_size);
	if (!table->chunks[count])
		return false;
	for (size_t i = TABLE_CHUNK_SLOTS; i-- > 0;) {
		struct table_slot *slot = table_slot_at(table, table->slots + i);
		slot->id = table->first_generation << TABLE_INDEX_BITS | (table->slots + i);
		table_remove(table, slot + 1);
	}
	table->slots += TABLE_CHUNK_SLOTS;
	return true;
}

void *table_next(const struct table *table, size_t *index)
{
	while (*index < table->slots) {
		struct table_slot *slot = table_slot_at(table, (*index)++);
		if (slot->next_free == slot)
			return slot + 1;
	}
	return NULL;
}
