/* Bytes to send and write. None is POISON or BLANK, so each can be told from what was there. */
#ifndef SIM_MODEL_BUFFER_H
#define SIM_MODEL_BUFFER_H

#include "runtime/base.h"
#include "runtime/list.h"

enum {
	BLANK = 0xbb
};

/* Once, before any run. */
void patterns_make(void);
/* At least plan.max_length, which two calls hardly ever share. */
const uint8_t *pattern_pick(void);

/* Memory that one operation has to itself. It is poison before it is lent and after it has been
 * taken back, so any access outside that time shows, as does any access beside it. */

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
	const struct side *side; /* to whose twin it is exposed; or NULL */
	enum buffer_role role;
	uint8_t *bytes;
	size_t len;
	const uint8_t *pattern;
	bool is_in_use;
	/* As it was when taken back. */
	enum landing landing;
	uint64_t word;
};

/* It starts as if taken back untouched, and has no bytes yet. */
void buffer_init(struct buffer *buffer, enum buffer_role role, size_t len, const uint8_t *pattern);
void buffer_hand_over(struct buffer *buffer, uint8_t *bytes);
/* Fails the run if it holds a wrong byte. More than once is fine. */
void buffer_reclaim(struct buffer *buffer);

/* Of a sink. While it is lent, the first looks only at its ends. */
bool buffer_is_touched(const struct buffer *buffer);
bool buffer_is_filled(const struct buffer *buffer);

uint64_t buffer_word(const struct buffer *buffer);

#endif
