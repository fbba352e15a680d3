/* Writes, reads, atomics, and the notifications of writes. */
#ifndef SIM_MODEL_TRANSFERS_H
#define SIM_MODEL_TRANSFERS_H

#include "model/side.h"

void transfers_write(struct side *side);
void transfers_read(struct side *side);
/* @side is the target of the write. */
void transfers_check_notification(struct side *side, const fabrt_result_t *result);

/* A peer's atomics share a word, and each adds 1 to its own digit of that word. The word therefore
 * shows how often each was applied, and the old values show the order. */

void atomics_add(struct side *side);

#endif
