/* One direction of a link: entries in a sealed memfd. docs/wire.md has the layout.
 *
 * Each side writes only to the memfd that it made, and can only read the other's. So there is no
 * lock, and nothing that the other side could spoil here. All that is read there is read once, and
 * then checked. */
#ifndef FABRT_RAIL_LOCAL_RING_H
#define FABRT_RAIL_LOCAL_RING_H

#include <stdalign.h>
#include <stdatomic.h>

#include "runtime/base.h"

#define RING_CAPACITY (256 * KIB)
#define RING_MIN_CAPACITY (64 * KIB)
#define RING_MAX_CAPACITY (64 * MIB)

enum {
	RING_LINE = 64, /* entries start at multiples of this */
};

/* What its maker says of its sleep. The bits above these count the naps. */
enum {
	NAP_ASLEEP = 1 << 0,	  /* ring for a new entry */
	NAP_AWAITS_ROOM = 1 << 1, /* and when taken has grown */
	NAP_ONE = 1 << 2,
};

/* Two lines apart, since CPUs fetch lines in pairs. */
struct ring_memory {
	alignas(2 * RING_LINE) _Atomic uint64_t taken; /* of the other direction's bytes */
	alignas(2 * RING_LINE) _Atomic uint64_t nap;
	alignas(2 * RING_LINE) uint8_t bytes[];
};

struct ring {
	struct ring_memory *memory; /* NULL until it is mapped */
	size_t capacity;	    /* a power of two */
	uint64_t at;		    /* bytes written, or read, since the start */
	uint64_t taken;		    /* what the reader has last said of that */
};

enum entry_kind {
	ENTRY_NONE,
	ENTRY_FRAME, /* part of one */
	ENTRY_WRITE, /* key, address; data */
	ENTRY_READ,  /* key, address, length */
	ENTRY_DATA,  /* for the oldest read */
	ENTRY_KINDS,
};

/* An entry's first word, which is written last. */
struct entry_head {
	uint8_t kind;
	uint8_t is_last; /* of its frame or write */
	uint32_t len;	 /* of its data */
};

enum {
	ENTRY_KEY_AT = 8,
	ENTRY_ADDRESS_AT = 16,
	ENTRY_WANTED_AT = 24,
};

/* Returns the fd, for the other side. */
int ring_create(struct ring *ring);
/* -EPROTO unless @fd is a ring that cannot shrink under this side. */
int ring_map(struct ring *ring, int fd);
/* Harmless if it is not mapped. */
void ring_unmap(struct ring *ring);

/* Copies bulk to the start of a line, past the cache where the CPU can. Taking each line back from
 * the reader's cache halves the rate, unless the two cores share one. */
void ring_stream(uint8_t *to, const uint8_t *from, size_t len);

/* A small frame shares the line of its head; bulk is copied faster from the start of one. */
static inline size_t entry_data_at(enum entry_kind kind)
{
	return kind == ENTRY_FRAME ? sizeof(uint64_t) : RING_LINE;
}

static inline size_t entry_size(enum entry_kind kind, size_t len)
{
	return (entry_data_at(kind) + len + RING_LINE - 1) / RING_LINE * RING_LINE;
}

static inline uint8_t *ring_place(const struct ring *ring, uint64_t at)
{
	return ring->memory->bytes + (at & (ring->capacity - 1));
}

static inline _Atomic uint64_t *ring_word(const struct ring *ring, uint64_t at)
{
	return (_Atomic uint64_t *)(void *)ring_place(ring, at);
}

/* No entry goes past the end. */
static inline size_t ring_to_end(const struct ring *ring)
{
	return ring->capacity - (ring->at & (ring->capacity - 1));
}

/* One line more, where ring_publish ends the list. */
static inline bool ring_has_room(const struct ring *ring, size_t size)
{
	return ring->at + size + RING_LINE <= ring->taken + ring->capacity;
}

static inline void ring_set_field(struct ring *ring, size_t offset, uint64_t value)
{
	atomic_store_explicit(ring_word(ring, ring->at + offset), value, memory_order_relaxed);
}

/* The reader watches the entry's own line, and no counter: that halves a small frame's delay. */
static inline void ring_publish(struct ring *ring, struct entry_head head)
{
	uint64_t word = head.kind | (uint64_t)head.is_last << 8 | (uint64_t)head.len << 32;
	size_t size = entry_size(head.kind, head.len);
	ring_set_field(ring, size, 0);
	atomic_store_explicit(ring_word(ring, ring->at), word, memory_order_release);
	ring->at += size;
}

static inline struct entry_head ring_peek(const struct ring *ring)
{
	uint64_t word = atomic_load_explicit(ring_word(ring, ring->at), memory_order_acquire);
	return (struct entry_head){(uint8_t)word, (uint8_t)(word >> 8), (uint32_t)(word >> 32)};
}

static inline bool ring_holds(const struct ring *ring, struct entry_head head)
{
	return head.kind < ENTRY_KINDS && head.len <= ring_to_end(ring) - entry_data_at(head.kind);
}

static inline uint64_t ring_field(const struct ring *ring, size_t offset)
{
	return atomic_load_explicit(ring_word(ring, ring->at + offset), memory_order_relaxed);
}

#endif
