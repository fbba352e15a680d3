/* What goes wrong on purpose. Each fault marks the connections whose failures it excuses, and all
 * others must notice nothing. */
#ifndef SIM_MODEL_FAULTS_H
#define SIM_MODEL_FAULTS_H

#include "model/node.h"

/* The node is open. */
void faults_inject(struct node *node);
/* Closes it with its work in flight, which is no fault, and starts another there before long. */
void faults_restart(struct node *node);
/* By when the stalls and shortages so far will be over, and the hosts will have restarted. */
uint64_t faults_over_at(void);
void faults_reset(void);

#endif
