/* A runtime: one of each layer, from the lowest to the highest. */
#ifndef FABRT_CORE_RUNTIME_H
#define FABRT_CORE_RUNTIME_H

#include "am/am.h"
#include "rma/rma.h"
#include "runtime/acceptor.h"

struct fabrt {
	struct loop loop;
	struct rails rails;
	struct regions regions;
	struct peers peers;
	struct channels channels;
	struct am am;
	struct rma rma;
	struct acceptor acceptor; /* of control connections */
};

#endif
