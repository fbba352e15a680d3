/* A rail's work in each turn of the loop: reading completions, ending links, preparing to sleep. */
#ifndef FABRT_RAIL_FABRIC_PROGRESS_H
#define FABRT_RAIL_FABRIC_PROGRESS_H

#include "rail/fabric/link.h"

/* Adds the rail to the loop. @poll and @arm are as in struct poller: each handles the endpoint
 * type's own events first, since that may add completions, and then calls the function below. */
int progress_start(struct fabric *fabric, bool (*poll)(struct poller *poller),
		   bool (*arm)(struct poller *poller));
bool progress_poll(struct fabric *fabric, bool found_work);
bool progress_arm(struct fabric *fabric);
/* Does nothing if the rail was not started. */
void progress_stop(struct fabric *fabric);

/* Makes the wait fd of @queue wake the loop. The caller sets watch->ready. */
int progress_watch(struct fabric *fabric, struct fid *queue, struct watch *watch);
/* Likewise for the completion queue, unless the rail is polled. progress_start does that too. */
int progress_watch_cq(struct fabric *fabric);
/* Whether it is safe to sleep on that fd. */
bool progress_may_wait(struct fabric *fabric, struct fid *queue);

/* The close_link operation of struct rail_ops. */
void progress_close_link(struct link *link);

#endif
