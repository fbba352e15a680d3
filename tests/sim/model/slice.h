/* Memory that one operation has to itself. It is poison before it is lent and after it has been
 * taken back, so any access outside that time shows, as does any access beside it. */
#ifndef SIM_MODEL_SLICE_H
#define SIM_MODEL_SLICE_H

#include "runtime/list.h"

enum slice_role {
	SLICE_SOURCE, /* holds its pattern */
	SLICE_SINK,   /* blank, until its pattern lands */
	SLICE_WORD,   /* zero, until atomics change it */
};

enum landing {
	LANDED_NONE,
	LANDED_PART,
	LANDED_ALL
};

struct slice {
	struct list in_area, in_side;
	const struct side *side; /* to whose twin it is exposed; or NULL */
	enum slice_role role;
	uint8_t *bytes;
	size_t len;
	const uint8_t *pattern;
	bool is_lent;
	/* As it was when taken back. */
	enum landing landing;
	uint64_t word;
};

/* It starts as if taken back untouched, and has no bytes yet. */
void slice_init(struct slice *slice, enum slice_role role, size_t len, const uint8_t *pattern);
void slice_lend(struct slice *slice, uint8_t *bytes);
/* Fails the run if it holds a wrong byte. More than once is fine. */
void slice_take_back(struct slice *slice);

/* Of a sink. While it is lent, the first looks only at its ends. */
bool slice_is_touched(const struct slice *slice);
bool slice_is_filled(const struct slice *slice);

uint64_t slice_word(const struct slice *slice);

#endif
