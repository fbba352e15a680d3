/* The fabrt_stats of several runtimes, in Prometheus's text format. */
#ifndef RPC_METRICS_H
#define RPC_METRICS_H

#include <fabrt/fabrt.h>

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Waits for each runtime's loop, so call this on a thread that runs none of them. A runtime's index
 * is its "thread" label. Returns text that the caller must free, or NULL if out of memory. */
char *metrics_text(fabrt_t *const *runtimes, unsigned count);

#endif
