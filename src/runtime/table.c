#include "runtime/table.h"

#include <sodium.h>

#include "runtime/heap.h"

/* A table keeps this much memory for good, so that steady traffic allocates nothing. */
#define KEPT_BYTES (4 * MIB)
#define SHRINK_INTERVAL (2 * SECOND)
#define GENERATION_MASK (UINT64_MAX >> TABLE_INDEX_BITS)

enum {
	/* Bounds the time that shrinking takes in one turn. */
	RETIRED_PER_TURN = 4096
};

/* A table shrinks by retiring its free slots: it takes them off the free list, and frees each chunk
 * whose slots are all retired. A retired slot's next_free points here. */
static struct table_slot retired;

static size_t chunk_count(const struct table *table)
{
	return table->slots / TABLE_CHUNK_SLOTS;
}

static size_t chunk_size(const struct table *table)
{
	return TABLE_CHUNK_SLOTS * table->slot_size;
}

static bool is_large(const struct table *table)
{
	return table->allocated_chunks * chunk_size(table) > KEPT_BYTES;
}

/* The chunk's next slots start at a generation that none of these has handed out. */
static void free_chunk(struct table *table, size_t number)
{
	struct table_chunk *chunk = &table->chunks[number];
	uint64_t used = 0;
	for (size_t i = 0; i < TABLE_CHUNK_SLOTS; i++) {
		uint64_t id = table_slot_at(table, number * TABLE_CHUNK_SLOTS + i)->id;
		used = max_u64(used,
			       ((id >> TABLE_INDEX_BITS) - chunk->generation) & GENERATION_MASK);
	}
	chunk->generation += used;
	heap_release(chunk->slots, chunk_size(table));
	chunk->slots = NULL;
	table->allocated_chunks--;
}

static void retire_free_slot(struct table *table)
{
	struct table_slot *slot = table->free;
	size_t number = table_index(slot->id) / TABLE_CHUNK_SLOTS;
	table->free = slot->next_free;
	slot->next_free = &retired;
	table->first_retired = min_u64(table->first_retired, number);
	if (++table->chunks[number].retired == TABLE_CHUNK_SLOTS)
		free_chunk(table, number);
}

static void shrink(struct timer *timer)
{
	struct table *table = container_of(timer, struct table, shrink);
	for (int i = 0; i < RETIRED_PER_TURN && table->free && is_large(table); i++)
		retire_free_slot(table);
	if (is_large(table))
		timers_start(table->timers, timer,
			     clock_now() + (table->free ? 0 : SHRINK_INTERVAL));
}

void table_init(struct table *table, size_t object_size)
{
	size_t unit = sizeof(struct table_slot);
	*table = (struct table){.slot_size = unit + (object_size + unit - 1) / unit * unit};
	randombytes_buf(&table->first_generation, sizeof table->first_generation);
}

void table_enable_shrinking(struct table *table, struct timers *timers)
{
	table->timers = timers;
	timer_init(&table->shrink, shrink);
}

void table_destroy(struct table *table)
{
	timers_stop(table->timers, &table->shrink);
	for (size_t i = 0; i < chunk_count(table); i++)
		heap_free(table->chunks[i].slots);
	heap_free(table->chunks);
	*table = (struct table){0};
}

/* Adds a chunk that has no memory yet. The array of chunks grows by doubling, so it is full when
 * their count is 0 or a power of two. */
static bool append_chunk(struct table *table)
{
	size_t count = chunk_count(table);
	if (table->slots >> TABLE_INDEX_BITS)
		return false;
	if (!(count & (count - 1))) {
		struct table_chunk *chunks =
			heap_resize(table->chunks, max_u64(2 * count, 1) * sizeof *chunks);
		if (!chunks)
			return false;
		table->chunks = chunks;
	}
	table->chunks[count] = (struct table_chunk){.generation = table->first_generation,
						    .retired = TABLE_CHUNK_SLOTS};
	table->slots += TABLE_CHUNK_SLOTS;
	return true;
}

static bool allocate_chunk(struct table *table, size_t number)
{
	struct table_chunk *chunk = &table->chunks[number];
	chunk->slots = heap_alloc(chunk_size(table));
	if (!chunk->slots)
		return false;
	for (size_t i = 0; i < TABLE_CHUNK_SLOTS; i++) {
		size_t index = number * TABLE_CHUNK_SLOTS + i;
		*table_slot_at(table, index) = (struct table_slot){
			chunk->generation << TABLE_INDEX_BITS | index, &retired};
	}
	table->allocated_chunks++;
	if (table->timers && is_large(table) && !timer_running(&table->shrink))
		timers_start(table->timers, &table->shrink, clock_now() + SHRINK_INTERVAL);
	return true;
}

/* Refills the free list from the first chunk that has retired slots. */
NOINLINE bool table_grow(struct table *table)
{
	while (table->first_retired < chunk_count(table) &&
	       table->chunks[table->first_retired].retired == 0)
		table->first_retired++;
	size_t number = table->first_retired;
	if (number == chunk_count(table) && !append_chunk(table))
		return false;
	if (!table->chunks[number].slots && !allocate_chunk(table, number))
		return false;
	for (size_t i = TABLE_CHUNK_SLOTS; i-- > 0;) {
		struct table_slot *slot = table_slot_at(table, number * TABLE_CHUNK_SLOTS + i);
		if (slot->next_free == &retired)
			table_remove(table, slot + 1);
	}
	table->chunks[number].retired = 0;
	return true;
}

void *table_next(const struct table *table, size_t *index)
{
	while (*index < table->slots) {
		void *object = table_object_at(table, (*index)++);
		if (object)
			return object;
	}
	return NULL;
}
