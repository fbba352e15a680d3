/* Checks the rail events that the two sides of the pair have received. */
#ifndef TESTS_RAILS_EVENTS_H
#define TESTS_RAILS_EVENTS_H

#include <stdbool.h>

#include "journal.h"

size_t count_rail_events(const struct journal *journal);
/* Neither side has had a rail event, lost a peer or seen an operation without a callback fail. */
void assert_uneventful(void);

/* Turns until both sides say that this rail is down, or up. */
void await_rail_down(unsigned rail);
void await_rail_up(unsigned rail);
bool rail_is_up(unsigned rail);
/* How often this side has said that the rail is down. */
size_t count_outages(unsigned rail);

/* On both sides, each rail's events name the peer and alternate, from RAIL_DOWN on. */
void assert_rail_events_alternate(void);

/* Kills or stops the target under a striped write. The peer must go down without a rail event. */
void assert_death_is_no_rails_failure(void);
void assert_stop_is_no_rails_failure(void);

#endif
