/* The local rail's part in a turn of the loop. Only links that have lately been busy are polled, so
 * an idle peer costs a turn nothing. */
#ifndef FABRT_RAIL_LOCAL_PROGRESS_H
#define FABRT_RAIL_LOCAL_PROGRESS_H

#include "rail/local/local.h"

void local_progress_start(struct local *local);
void local_progress_stop(struct local *local);

#endif
