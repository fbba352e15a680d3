/* Timers and posts. */
#ifndef SIM_MODEL_WAITS_H
#define SIM_MODEL_WAITS_H

#include "model/node.h"

void waits_after(struct node *node);
void waits_post(struct node *node);

#endif
