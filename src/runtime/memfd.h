/* Memory that two processes share through a memfd. Its size is sealed, so that neither process can
 * make the other's accesses raise SIGBUS. */
#ifndef FABRT_RUNTIME_MEMFD_H
#define FABRT_RUNTIME_MEMFD_H

#include "runtime/base.h"

/* Creates a memfd of @len zero bytes, maps it writable at *memory, and returns it. Unless
 * @others_write, the kernel refuses every other way to write it, in any process. */
int memfd_open(const char *name, size_t len, bool others_write, void **memory);
/* Returns the size of a peer's memfd, or -1 if an access to its pages could raise SIGBUS. */
int64_t memfd_safe_size(int fd);
/* Maps @len bytes from the page-aligned @offset, on huge pages if the kernel gives them. Returns
 * NULL, and sets errno, on failure. munmap releases the mapping. */
void *memfd_map(int fd, uint64_t offset, size_t len, int protection);

#endif
