/* Flushes: what one waits for, and which failures it reports. */
#ifndef SIM_MODEL_FLUSH_H
#define SIM_MODEL_FLUSH_H

#include "model/side.h"

void flush_start(struct side *side);

#endif
