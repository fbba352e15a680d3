/* Atomics. Those of one peer share a word, in which each adds one to a digit of its own: so the
 * word shows which have been applied and how often, and each old value in which order. */
#ifndef SIM_MODEL_ATOMICS_H
#define SIM_MODEL_ATOMICS_H

#include "model/side.h"

void atomics_add(struct side *side);

#endif
