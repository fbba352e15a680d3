/* Timers and posts. */
#ifndef SIM_MODEL_ACTIONS_H
#define SIM_MODEL_ACTIONS_H

#include "model/node.h"
#include "model/side.h"

void waits_after(struct node *node);
void waits_post(struct node *node);

/* The mix of things that the application does, from outside and from within callbacks. */

/* Chooses this run's mix. */
void actions_reset(void);
/* Takes one, mostly on @side if that is not NULL. False if the run has none left. */
bool actions_take(struct node *node, struct side *side);
bool actions_are_over(void);
/* How many of plan.actions have been taken. */
unsigned actions_taken(void);

#endif
