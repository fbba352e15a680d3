/* Serves GET /metrics over HTTP, on a thread of its own, so that no runtime waits for a scraper. */
#ifndef RPC_EXPORTER_H
#define RPC_EXPORTER_H

#include <fabrt/fabrt.h>

struct exporter;

/* Listens at "[HOST:]PORT" and sets *port, or exits with an error. A scrape waits for each
 * runtime's loop, so keep the runtimes running, and the array valid, until exporter_stop
 * returns. */
struct exporter *exporter_start(const char *address, fabrt_t *const *runtimes, unsigned count,
				int *port);

/* Accepts NULL. */
void exporter_stop(struct exporter *exporter);

#endif
