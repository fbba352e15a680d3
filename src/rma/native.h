/* Pieces that the rail moves by itself, with no copy. */
#ifndef FABRT_RMA_NATIVE_H
#define FABRT_RMA_NATIVE_H

#include "rma/remote.h"

/* Posts pieces, one from each transfer in turn, until the links have their fill. */
void native_post(struct remote *remote);

#endif
