/* Emulated writes from device memory. Their pieces are copied to the host ahead of their turn, so
 * that the device works while the network does. */
#ifndef FABRT_RMA_FETCHES_H
#define FABRT_RMA_FETCHES_H

#include "rma/transfer.h"

bool fetches_may_start(const struct remote *remote);
void fetches_start(struct remote *remote);
#endif
