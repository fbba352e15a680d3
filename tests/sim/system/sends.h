/* Sends and receives on a simulated link. A frame is read as late as rail.h allows. */
#ifndef SIM_SYSTEM_SENDS_H
#define SIM_SYSTEM_SENDS_H

#include "system/cable.h"

int post_receive(struct link *link, struct post *post, void *to, size_t size);
int post_send(struct link *link, struct post *post, const void *from, size_t len);
/* Gives the other end those that have crossed and need wait for nothing. */
void hand_over_sends(struct endpoint *from);

#endif
