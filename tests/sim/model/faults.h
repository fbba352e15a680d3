/* Injected faults. Each fault marks the connections that may fail because of it. All other
 * connections must be unaffected. */
#ifndef SIM_MODEL_FAULTS_H
#define SIM_MODEL_FAULTS_H

#include "model/node.h"

/* @node must be open. */
void faults_inject(struct node *node);
/* Closes the node with its work in flight, and soon starts another on its host. That is no
 * fault. */
void faults_restart(struct node *node);
/* When all the stalls, shortages and restarts so far will be over. */
uint64_t faults_over_at(void);
void faults_reset(void);

#endif
