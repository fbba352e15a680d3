/* Serves GET /metrics over HTTP, on a thread of its own, so that no runtime waits for a scraper. */
#ifndef RPC_EXPORTER_H
#define RPC_EXPORTER_H

#include <fabrt/fabrt.h>

struct exporter;

/* Listens at "[HOST:]PORT" and sets *port; or says why not and exits. A scrape waits for a turn of
 * each runtime, so keep them, and the array, until exporter_stop has returned. */
struct exporter *exporter_start(const char *address, fabrt_t *const *runtimes, unsigned count,
				int *port);

/* NULL is fine. */
void exporter_stop(struct exporter *exporter);

#endif
