/* Objects of one size, named by handles that cannot dangle.
 *
 * An id is a slot's index and its generation, which starts at random and grows with each reuse. So
 * a stale id, or one from another table, finds nothing. Objects never move. */
#ifndef FABRT_RUNTIME_TABLE_H
#define FABRT_RUNTIME_TABLE_H

#include "runtime/timers.h"

enum {
	TABLE_INDEX_BITS = 28,
	TABLE_CHUNK_SLOTS = 64,
};

struct table_slot {
	uint64_t id;
	struct table_slot *next_free; /* points to the slot itself while it is in use */
};

struct table_chunk {
	unsigned char *slots; /* NULL while the chunk has no memory */
	uint64_t generation;  /* where the generations of its slots start */
	size_t retired;	      /* see table.c */
};

struct table {
	struct table_chunk *chunks;
	size_t slot_size;
	size_t slots;
	struct table_slot *free;
	uint64_t first_generation;
	size_t allocated_chunks;
	size_t first_retired; /* no earlier chunk has a retired slot */
	struct timers *timers;
	struct timer shrink;
};

void table_init(struct table *table, size_t object_size);
/* Lets a table that has grown large free its unused memory a few seconds later. Call it first. */
void table_enable_shrinking(struct table *table, struct timers *timers);
void table_destroy(struct table *table);
bool table_grow(struct table *table);

/* Returns the first object in use at or after *index, or NULL. Moves *index past it. */
void *table_next(const struct table *table, size_t *index);

static inline size_t table_index(uint64_t id)
{
	return id & ((UINT64_C(1) << TABLE_INDEX_BITS) - 1);
}

static inline struct table_slot *table_slot_at(const struct table *table, size_t index)
{
	unsigned char *chunk = table->chunks[index / TABLE_CHUNK_SLOTS].slots;
	return (struct table_slot *)(void *)(chunk + index % TABLE_CHUNK_SLOTS * table->slot_size);
}

/* Returns NULL unless the slot is in use. */
static inline void *table_object_at(const struct table *table, size_t index)
{
	if (index >= table->slots || !table->chunks[index / TABLE_CHUNK_SLOTS].slots)
		return NULL;
	struct table_slot *slot = table_slot_at(table, index);
	return slot->next_free == slot ? slot + 1 : NULL;
}

/* An id is never 0. */
static inline uint64_t table_id(const void *object)
{
	return ((const struct table_slot *)object - 1)->id;
}

/* Makes the object's id stale and gives it another. */
static inline void table_renew(void *object)
{
	struct table_slot *slot = (struct table_slot *)object - 1;
	do
		slot->id += UINT64_C(1) << TABLE_INDEX_BITS;
	while (slot->id == 0);
}

/* Returns an uninitialised object, or NULL if memory is short. */
static inline void *table_add(struct table *table)
{
	if (!table->free && !table_grow(table))
		return NULL;
	struct table_slot *slot = table->free;
	table->free = slot->next_free;
	slot->next_free = slot;
	return slot + 1;
}

static inline void table_remove(struct table *table, void *object)
{
	struct table_slot *slot = (struct table_slot *)object - 1;
	table_renew(object);
	slot->next_free = table->free;
	table->free = slot;
}

static inline void *table_find(const struct table *table, uint64_t id)
{
	void *object = table_object_at(table, table_index(id));
	return object && table_id(object) == id ? object : NULL;
}

#endif
