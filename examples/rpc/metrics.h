/* The fabrt_stats of several runtimes, in Prometheus's text format. */
#ifndef RPC_METRICS_H
#define RPC_METRICS_H

#include <fabrt/fabrt.h>

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Waits for a turn of each runtime, so call it on a thread that turns none of them. A runtime's
 * index is its thread label. Returns text for the caller to free, or NULL if there is no memory. */
char *metrics_text(fabrt_t *const *runtimes, unsigned count);

#endif
