/* The key-value service of protocol.h: one handler for each method. */
#ifndef RPC_SERVICE_H
#define RPC_SERVICE_H

#include "store.h"

#include <fabrt/fabrt.h>

/* Several runtimes may serve one store, which must outlast them. */
void service_start(fabrt_t *rt, struct store *store);

#endif
