/* The data that operations carry, and the buffers that hold it.
 *
 * A pattern never contains POISON or BLANK, so each byte that lands differs from the byte
 * before. */
#ifndef SIM_MODEL_BUFFER_H
#define SIM_MODEL_BUFFER_H

#include "runtime/base.h"
#include "runtime/list.h"

enum {
	BLANK = 0xbb
};

/* Call this once, before any run. */
void patterns_make(void);
/* Returns at least config.max_length bytes. Two calls rarely return the same bytes. */
const uint8_t *pattern_pick(void);

/* A buffer is memory that only one operation uses. It is poisoned before it is handed over to the
 * library and after it is reclaimed. So an access outside that time is detected, and so is an
 * access beside the buffer. */

enum buffer_role {
	BUFFER_SOURCE, /* holds its pattern */
	BUFFER_SINK,   /* blank, until its pattern lands */
	BUFFER_WORD,   /* zero, until atomics change it */
};

enum landing {
	LANDED_NONE,
	LANDED_PART,
	LANDED_ALL
};

struct buffer {
	struct list in_region, in_side;
	/* If the buffer is a remote operation's target: the side that owns it. */
	const struct side *side;
	enum buffer_role role;
	uint8_t *bytes;
	size_t len;
	const uint8_t *pattern;
	bool is_in_use;
	/* The contents when the buffer was reclaimed. */
	enum landing landing;
	uint64_t word;
};

/* A new buffer has no bytes yet, and counts as reclaimed and untouched. */
void buffer_init(struct buffer *buffer, enum buffer_role role, size_t len, const uint8_t *pattern);
void buffer_hand_over(struct buffer *buffer, uint8_t *bytes);
/* Poisons the buffer, and fails the run if it holds a wrong byte. A second call does nothing. */
void buffer_reclaim(struct buffer *buffer);

/* These two are for a sink. While the sink is in use, buffer_is_touched checks only its first and
 * last bytes. */
bool buffer_is_touched(const struct buffer *buffer);
bool buffer_is_filled(const struct buffer *buffer);

uint64_t buffer_word(const struct buffer *buffer);

#endif
