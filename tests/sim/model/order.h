/* When an operation may take effect: submit order, fences, notifications and flushes. An operation
 * that has failed without in_doubt must never take effect. A barrier is a flush or a fenced
 * operation. */
#ifndef SIM_MODEL_ORDER_H
#define SIM_MODEL_ORDER_H

#include "model/operation.h"
#include "model/side.h"

void order_reset(void);

/* Makes order_observe look for the operation's effect. */
void order_watch(struct operation *op);
/* Inspects memory for effects that no callback reports. */
void order_observe(void);
/* Call this when the operation begins to take effect. */
void order_note_effect(struct operation *op);
void order_note_end(struct operation *op);
/* Fails the run if a notification that must precede @op has not arrived. */
void order_check_notifications(const struct operation *op);

bool order_may_cancel_fence(const struct operation *op);
/* Whether the failure of @op, or a later unreported failure of it, may fail @barrier. */
bool order_may_fail(const struct operation *op, const struct operation *barrier);
/* Whether the failure of @op must fail @barrier. */
bool order_must_fail(const struct operation *op, const struct operation *barrier);

/* Submits a flush. Its callback checks what the flush has waited for, and which failures it
 * reports. */

void flush_start(struct side *side);

#endif
