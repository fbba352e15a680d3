/* The dialler's end of a local link, with no runtime behind it. This code follows docs/wire.md and
 * shares nothing with the library, so it checks the page and the library against each other. It
 * polls, unless a test sets its sleep word. */
#ifndef TESTS_FAULT_LOCAL_END_H
#define TESTS_FAULT_LOCAL_END_H

#include <stdatomic.h>

#include "sockets.h"

/* Offsets in a memfd, and the bounds of its ring. */
enum {
	TAKEN_AT = 0,
	BUSY_AT = 64,
	SLEEP_AT = 128,
	SHARING_AT = 192,
	RING_AT = 256,
	MIN_RING = 64 << 10,
	MAX_RING = 64 << 20,
};

enum {
	WAKE_FOR_ENTRY = 1 << 0,
	WAKE_FOR_TAKEN = 1 << 1,
	NEXT_SLEEP = 1 << 2,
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
	int memfd, wake_fd;
	uint8_t *memory;
	size_t capacity;
	uint64_t at; /* The position of the next entry, counted from the first. */
};

struct local_end {
	int socket;
	struct local_side own, remote;
	uint64_t woken_sleep;
	struct ring_entry read; /* The latest read that the other side has requested. */
	size_t frame_len;
	_Alignas(8) uint8_t frame[128 << 10];
};

/* These last to the end of the scenario. */
int memfd_new(size_t size, int seals);
/* Returns an end that has a ring of the minimum size and a wake fd. */
struct local_end *local_end_new(void);

/* Sends the token with these fds, and waits for the answer. Returns false if the rail hangs up. */
bool local_end_send_hello(struct local_end *end, const struct entrance *rail, const void *token,
			  size_t len, const int *fds, size_t fd_count);

_Atomic uint64_t *word_of(const struct local_side *side, size_t offset);
_Atomic uint64_t *next_entry_word(const struct local_side *side, size_t offset);
uint64_t head_of(const struct ring_entry *entry);

/* Writes the entry unchecked, and does not wake the other side. The ring must have room for the
 * data. */
void local_end_write(struct local_end *end, const struct ring_entry *entry);
/* Wakes the other side, if it has asked to be woken for this reason. */
void local_end_wake(struct local_end *end, uint64_t reason);
/* Writes the entry, and wakes the other side. */
void local_end_put(struct local_end *end, const struct ring_entry *entry);
/* Whether the other side says that it has consumed every entry. */
bool local_end_is_drained(const struct local_end *end);
void local_end_set_taken(struct local_end *end, uint64_t taken);

/* Turns until the whole frame is in the ring. A send on a closed link is not an error. */
void local_end_send(struct local_end *end, const void *frame, size_t len);
/* Consumes the entries that have come, and calls `take` for each frame. */
void local_end_poll(struct local_end *end,
		    void (*take)(void *arg, const uint8_t *frame, size_t len), void *arg);

#endif
