/* Bytes to send and write. None is POISON or BLANK, so each can be told from what was there. */
#ifndef SIM_MODEL_PATTERN_H
#define SIM_MODEL_PATTERN_H

#include "runtime/base.h"

enum {
	BLANK = 0xbb
};

/* Once, before any run. */
void patterns_make(void);
/* At least plan.max_length, which two calls hardly ever share. */
const uint8_t *pattern_pick(void);

#endif
