/* Writes and reads, and the notices of writes. */
#ifndef SIM_MODEL_TRANSFERS_H
#define SIM_MODEL_TRANSFERS_H

#include "model/side.h"

void transfers_write(struct side *side);
void transfers_read(struct side *side);
/* @side is the target's. */
void transfers_check_notification(struct side *side, const fabrt_result_t *result);

/* Atomics. Those of one peer share a word, in which each adds one to a digit of its own: so the
 * word shows which have been applied and how often, and each old value in which order. */

void atomics_add(struct side *side);

#endif
