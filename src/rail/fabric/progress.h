/* Reads a rail's completion queue, ends its links, and readies it for sleep. */
#ifndef FABRT_RAIL_FABRIC_PROGRESS_H
#define FABRT_RAIL_FABRIC_PROGRESS_H

#include "rail/fabric/fabric.h"

void progress_init(struct fabric *fabric);
int progress_start(struct fabric *fabric);
void progress_stop(struct fabric *fabric);

/* Has the queue's fd end a sleep. */
int progress_watch(struct fabric *fabric, struct fid *queue, struct watch *watch);
/* Whether that fd will tell of all that is to come. */
bool progress_may_wait(struct fabric *fabric, struct fid *queue);

#endif
