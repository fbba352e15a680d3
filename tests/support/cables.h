/* The pair in two network namespaces of their own, joined by veth cables. The test stays in the
 * near one. Both ends of cable N are named cableN. */
#ifndef TESTS_CABLES_H
#define TESTS_CABLES_H

#include <fabrt/fabrt.h>
#include <stdbool.h>

#define DISTANT_SECRET "secret=sesame"

/* Connects over the first of one or two cables. Skips the test if it lacks the privilege. */
void pair_open_distant(unsigned cables, const char *settings);
/* Connects to the target again, once the first cable carries packets. */
fabrt_peer_t connect_over_cable(void);

/* At the far end, so that this side keeps its route and is told nothing. */
void cable_pull(unsigned cable);
void cable_mend(unsigned cable);

/* From the near end, by the interface's own counter. */
uint64_t cable_bytes_sent(unsigned cable);
/* What the near side's TCP sockets have yet to deliver. Those that have been closed count too. */
uint64_t bytes_undelivered(void);
/* Whether either side's kernel still has a connection to the port at which the target listens. */
bool has_control_connection(void);

#endif
