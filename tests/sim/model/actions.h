/* What the application does, from outside the library and from within callbacks. */
#ifndef SIM_MODEL_ACTIONS_H
#define SIM_MODEL_ACTIONS_H

#include "model/node.h"
#include "model/side.h"

/* Chooses how likely each action is in this run. */
void actions_reset(void);
/* Takes one action, usually on @side if that is not NULL. Returns false if the run has none
 * left. */
bool actions_take(struct node *node, struct side *side);
bool actions_are_over(void);
/* How many of config.actions have been taken. */
unsigned actions_taken(void);

#endif
