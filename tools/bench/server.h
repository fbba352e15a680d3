/* The serving end of the benchmark: allocates memory for each client, and checks what arrives. */
#ifndef BENCH_SERVER_H
#define BENCH_SERVER_H

#include "options.h"

/* Serves at @p address until SIGINT or SIGTERM. Calls @p listening once clients can connect. */
bool server_run(const struct options *options, const char *address,
		void (*listening)(void *arg, int port), void *arg);

#endif
