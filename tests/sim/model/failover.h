/* Faults of one link or one rail, and which connections have to survive them. */
#ifndef SIM_MODEL_FAILOVER_H
#define SIM_MODEL_FAILOVER_H

#include "model/side.h"

/* Returns when its outage ends by itself, or 0. */
uint64_t failover_inject(struct node *node);
/* A new connection meets the outages that are in force. */
void failover_meet_outages(struct connection *connection);
void failover_note_watch(struct side *side);
/* Whether it lost all its links, and one then kept its path until the NIC gave up. */
bool failover_could_not_reopen(const struct connection *connection);
void failover_check_event(struct side *side, fabrt_event_t event, const fabrt_result_t *result);
/* Whether it has said that a rail is down, though no outage is left. */
bool failover_owes_rail_up(const struct side *side);

#endif
