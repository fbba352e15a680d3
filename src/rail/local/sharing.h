/* The local rail's part in mapped memory: it passes memfds, and holds the words of struct
 * link_sharing in its rings. */
#ifndef FABRT_RAIL_LOCAL_SHARING_H
#define FABRT_RAIL_LOCAL_SHARING_H

#include "rail/local/link.h"

/* Sets link->sharing, if the peer's ring offers that. Both rings are mapped. */
void local_start_sharing(struct local_link *link);

/* These three implement the members of struct rail_ops that have the same names. */
int local_pass_memory(struct link *base, int fd, uint64_t offset);
int local_take_memory(struct link *base, uint64_t *offset);
int local_end_sharing(struct link *base);

#endif
