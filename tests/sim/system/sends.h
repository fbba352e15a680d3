/* Sends and receives on a simulated link. A frame is read as late as rail.h allows. */
#ifndef SIM_SYSTEM_SENDS_H
#define SIM_SYSTEM_SENDS_H

#include "system/cable.h"

int sends_receive(struct link *link, struct post *post, void *to, size_t size);
int sends_post(struct link *link, struct post *post, const void *from, size_t len);
/* Gives the other end those that have crossed and need wait for nothing. */
void sends_hand_over(struct plug *from);

#endif
