/* When effects may happen: submit order, fences, notices, and never after in_doubt has said no. */
#ifndef SIM_MODEL_ORDER_H
#define SIM_MODEL_ORDER_H

#include "model/operation.h"
#include "model/side.h"

void order_reset(void);

/* Has order_observe look for its effect. */
void order_watch(struct operation *op);
/* Looks at memory for effects that no callback announces. */
void order_observe(void);
/* The job has begun to have its effect. */
void order_note_effect(struct operation *op);
void order_note_end(struct operation *op);
/* Fails the run if a notice that has to come before anything of @job's has not. */
void order_check_notifications(const struct operation *op);

bool order_may_cancel_fence(const struct operation *op);
/* Whether the job's failure, or one that follows it unreported, may fail @barrier. */
bool order_may_fail(const struct operation *op, const struct operation *barrier);
/* Whether it has to. */
bool order_must_fail(const struct operation *op, const struct operation *barrier);

/* Flushes: what one waits for, and which failures it reports. */

void flush_start(struct side *side);

#endif
