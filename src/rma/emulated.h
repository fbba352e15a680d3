/* Pieces that travel in frames, for the target to check and copy. */
#ifndef FABRT_RMA_EMULATED_H
#define FABRT_RMA_EMULATED_H

#include "rma/remote.h"

/* As in struct am_hooks. */
int emulated_pack(struct remote *remote);
/* Takes a PIECE. */
void emulated_take(struct remote *remote, const struct record *record);

#endif
