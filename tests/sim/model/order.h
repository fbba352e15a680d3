/* When effects may happen: submit order, fences, notices, and never after in_doubt has said no. */
#ifndef SIM_MODEL_ORDER_H
#define SIM_MODEL_ORDER_H

#include "model/job.h"

void order_reset(void);

/* Has order_observe look for its effect. */
void order_watch(struct job *job);
/* Looks at memory for effects that no callback announces. */
void order_observe(void);
/* The job has begun to have its effect. */
void order_note_effect(struct job *job);
void order_note_end(struct job *job);
/* Fails the run if a notice that has to come before anything of @job's has not. */
void order_check_notices(const struct job *job);

bool order_may_cancel_fence(const struct job *job);
/* Whether the job's failure, or one that follows it unreported, may fail @barrier. */
bool order_may_fail(const struct job *job, const struct job *barrier);
/* Whether it has to. */
bool order_must_fail(const struct job *job, const struct job *barrier);

#endif
