/* Faults of one link or one rail, and which connections must survive them. These faults never
 * affect the local rail. */
#ifndef SIM_MODEL_FAILOVER_H
#define SIM_MODEL_FAILOVER_H

#include "model/side.h"

/* Returns when the fault's outage ends by itself, or 0. */
uint64_t failover_inject(struct node *node);
/* Applies the outages that are in force to a connection that is not up yet. */
void failover_apply_outages(struct connection *connection);
void failover_note_watch(struct side *side);
/* Whether the connection lost all its links, and a link then kept its path busy until the NIC's
 * retry_timeout. */
bool failover_could_not_reopen(const struct connection *connection);
void failover_check_event(struct side *side, fabrt_event_t event, const fabrt_result_t *result);
/* Whether the side has had RAIL_DOWN without RAIL_UP, although no outage is left. */
bool failover_owes_rail_up(const struct side *side);

#endif
