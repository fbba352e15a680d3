/* The provider keys that this side has lent to peers.
 *
 * Closing a registration does not stop a write that is arriving. So a loan holds its memory until
 * the peer has given it back, or has been dropped. */
#ifndef FABRT_RMA_EXPORTS_H
#define FABRT_RMA_EXPORTS_H

#include "rma/remote.h"

void exports_take_lookup(struct remote *remote, const struct record *record);
void exports_take_release(struct remote *remote, const struct record *record);
/* Serves struct regions. */
void exports_recall(struct mem *mem);
/* The peer's links have closed. Returns whether it held any. */
bool exports_destroy(struct remote *remote);

#endif
