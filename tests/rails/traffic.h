/* Rounds of every kind of operation between the pair. The checks find an operation that fails, is
 * repeated or is reordered. Each round overwrites what the previous round wrote. */
#ifndef TESTS_RAILS_TRAFFIC_H
#define TESTS_RAILS_TRAFFIC_H

struct traffic;

struct traffic *traffic_new(void);
void traffic_start(struct traffic *traffic);
/* Waits for the round that was started, and checks it. */
void traffic_finish(struct traffic *traffic);
void traffic_run(struct traffic *traffic);
/* The target's memory and journal are as the rounds so far should have left them. */
void assert_traffic_counts_once(const struct traffic *traffic);

/* Waits for RAIL_UP on both sides, and runs rounds until the rail has carried part of one. */
void assert_rejoins(struct traffic *traffic, unsigned rail);

#endif
