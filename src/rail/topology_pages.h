/* Which NUMA node holds some host memory. */
#ifndef FABRT_RAIL_TOPOLOGY_PAGES_H
#define FABRT_RAIL_TOPOLOGY_PAGES_H

#include <stddef.h>

/* Judges by a few pages, and brings none into memory. An untouched one counts where this thread
 * would put it, as pinning is about to. NO_SINGLE_NODE if they differ, or the kernel will not say.
 */
int node_of_pages(const void *addr, size_t len);

#endif
