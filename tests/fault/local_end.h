/* The dialler's end of a local link, with no runtime behind it.
 *
 * It follows docs/wire.md and shares no code with the library, so that it checks the one against
 * the other. It polls, unless a test sets its nap. */
#ifndef TESTS_FAULT_LOCAL_END_H
#define TESTS_FAULT_LOCAL_END_H

#include <stdatomic.h>

#include "sockets.h"

/* Offsets in a memfd, and the bounds of its ring. */
enum {
	TAKEN_AT = 0,
	NAP_AT = 128,
	RING_AT = 256,
	SMALLEST_RING = 64 << 10,
	LARGEST_RING = 64 << 20,
};

enum {
	WAKE_FOR_ENTRY = 1 << 0,
	WAKE_FOR_TAKEN = 1 << 1,
	NEXT_NAP = 1 << 2,
};

enum {
	KIND_FRAME = 1,
	KIND_WRITE,
	KIND_READ,
	KIND_DATA,
};

/* Offsets in an entry. */
enum {
	HEAD_AT = 0,
	KEY_AT = 8,
	ADDRESS_AT = 16,
	WANTED_AT = 24,
	ENTRY_ALIGNMENT = 64,
};

struct ring_entry {
	uint8_t kind;
	bool is_last;
	uint32_t len;
	uint64_t key, address, wanted;
	const void *data; /* If NULL, the ring keeps the bytes that it has. */
};

struct local_side {
	int memfd, bell;
	uint8_t *memory;
	size_t capacity;
	uint64_t at; /* Of the next entry, counted from the first. */
};

struct local_end {
	int socket;
	struct local_side own, far;
	uint64_t rung_nap;
	struct ring_entry read; /* The latest that the other side has asked for. */
	size_t frame_len;
	_Alignas(8) uint8_t frame[128 << 10];
};

/* These last to the end of the scenario. */
int memfd_new(size_t size, int seals);
/* It has its ring, of the smallest size, and its bell. */
struct local_end *local_end_new(void);

/* Sends the token with these fds, and waits for the answer. False if that is a hang-up. */
bool local_end_greet(struct local_end *end, const struct entrance *rail, const void *token,
		     size_t len, const int *fds, size_t fd_count);

_Atomic uint64_t *word_of(const struct local_side *side, size_t offset);
_Atomic uint64_t *next_entry_word(const struct local_side *side, size_t offset);
uint64_t head_of(const struct ring_entry *entry);

/* Writes the entry as it is, and rings no bell. There must be room for its data. */
void local_end_write(struct local_end *end, const struct ring_entry *entry);
/* If the other side has asked for that. */
void local_end_wake(struct local_end *end, uint64_t reason);
/* Does both. */
void local_end_put(struct local_end *end, const struct ring_entry *entry);
/* Whether the other side says that it has consumed every entry. */
bool local_end_is_drained(const struct local_end *end);
void local_end_say_taken(struct local_end *end, uint64_t taken);

/* Turns until it is all in the ring. A link that has ended takes it silently. */
void local_end_send(struct local_end *end, const void *frame, size_t len);
/* Consumes the entries that have come, and calls `take` for each frame. */
void local_end_poll(struct local_end *end,
		    void (*take)(void *arg, const uint8_t *frame, size_t len), void *arg);

#endif
