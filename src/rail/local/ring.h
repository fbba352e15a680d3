/* One direction of a local link: a ring of entries in a sealed memfd. See docs/wire.md.
 *
 * Each side writes only to the memfd that it created, and maps the peer's read-only. So there is no
 * lock, and the peer cannot corrupt this side's state. Every value in the peer's memfd is read once
 * and then checked. */
#ifndef FABRT_RAIL_LOCAL_RING_H
#define FABRT_RAIL_LOCAL_RING_H

#include <stdalign.h>
#include <stdatomic.h>

#include "rail/rail.h"

#define RING_CAPACITY (256 * KIB)
#define RING_MIN_CAPACITY (64 * KIB)
#define RING_MAX_CAPACITY (64 * MIB)

enum {
	CACHE_LINE = 64, /* entries start at multiples of this */
};

/* The bits of sleep_state, which is 0 while the ring's writer polls. */
enum {
	WAKE_ON_ENTRY = 1 << 0,	   /* wake the writer after publishing an entry */
	WAKE_ON_CONSUMED = 1 << 1, /* wake the writer after advancing `consumed` */
	SLEEP_COUNT_ONE = 1 << 2,  /* the upper bits count sleeps */
};

/* The words that a peer polls are two cache lines apart, because CPUs prefetch lines in pairs. */
struct ring_memory {
	alignas(2 * CACHE_LINE) _Atomic uint64_t consumed; /* bytes of the peer's ring */
	alignas(CACHE_LINE) struct sharing_activity activity;
	alignas(2 * CACHE_LINE) _Atomic uint64_t sleep_state;
	alignas(CACHE_LINE) _Atomic uint64_t sharing_state;
	alignas(2 * CACHE_LINE) uint8_t bytes[];
};

struct ring {
	struct ring_memory *memory; /* NULL until it is mapped */
	size_t capacity;	    /* a power of two */
	uint64_t at;		    /* bytes written, or read, since the start */
	uint64_t consumed;	    /* the count that the reader last published */
};

enum entry_kind {
	ENTRY_NONE,
	ENTRY_FRAME,	 /* part of a frame */
	ENTRY_WRITE,	 /* key, address; data */
	ENTRY_READ,	 /* key, address, length */
	ENTRY_READ_DATA, /* data for the oldest unanswered read */
	ENTRY_KINDS,
};

/* An entry's first word. Writing it publishes the entry. */
struct entry_head {
	uint8_t kind;
	uint8_t is_last; /* the entry ends its frame or write */
	uint32_t len;	 /* of the entry's data */
};

enum {
	ENTRY_KEY_AT = 8,
	ENTRY_ADDRESS_AT = 16,
	ENTRY_READ_LEN_AT = 24,
};

/* Creates and maps a writable ring. Returns the memfd, to be passed to the peer. */
int ring_create(struct ring *ring);
/* Maps the peer's ring. Returns -EPROTO unless @fd is a valid ring that cannot shrink. */
int ring_map(struct ring *ring, int fd);
/* Does nothing if the ring is not mapped. */
void ring_unmap(struct ring *ring);

/* Copies to the start of a cache line, bypassing the cache where the CPU can. Ordinary stores must
 * reclaim each line from the reader's cache, which halves the rate unless both cores share it. */
void ring_copy_nontemporal(uint8_t *to, const uint8_t *from, size_t len);

/* A small frame shares the cache line of its head. Bulk data copies faster if it starts a line. */
static inline size_t entry_data_at(enum entry_kind kind)
{
	return kind == ENTRY_FRAME ? sizeof(uint64_t) : CACHE_LINE;
}

static inline size_t entry_size(enum entry_kind kind, size_t len)
{
	return (entry_data_at(kind) + len + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

static inline uint8_t *ring_address(const struct ring *ring, uint64_t at)
{
	return ring->memory->bytes + (at & (ring->capacity - 1));
}

static inline _Atomic uint64_t *ring_word(const struct ring *ring, uint64_t at)
{
	return (_Atomic uint64_t *)(void *)ring_address(ring, at);
}

/* An entry never wraps around the end of the ring. */
static inline size_t ring_to_end(const struct ring *ring)
{
	return ring->capacity - (ring->at & (ring->capacity - 1));
}

/* Needs one more cache line, where ring_publish zeroes the next entry's head. */
static inline bool ring_has_room(const struct ring *ring, size_t size)
{
	return ring->at + size + CACHE_LINE <= ring->consumed + ring->capacity;
}

static inline void ring_set_field(struct ring *ring, size_t offset, uint64_t value)
{
	atomic_store_explicit(ring_word(ring, ring->at + offset), value, memory_order_relaxed);
}

/* The reader polls the entry's own head, not a counter, which halves a small frame's latency. */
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

static inline bool ring_entry_is_valid(const struct ring *ring, struct entry_head head)
{
	return head.kind < ENTRY_KINDS && head.len <= ring_to_end(ring) - entry_data_at(head.kind);
}

static inline uint64_t ring_field(const struct ring *ring, size_t offset)
{
	return atomic_load_explicit(ring_word(ring, ring->at + offset), memory_order_relaxed);
}

#endif
