/* Finds the kernel sockets of a provider, to which libfabric gives no handle. */
#ifndef FABRT_RAIL_FABRIC_SOCKETS_H
#define FABRT_RAIL_FABRIC_SOCKETS_H

#include "wire/address.h"

/* Calls @visit for each of the process's TCP sockets that is bound to @local, until it returns
 * true. Returns that fd, or -1. Costs a system call for each open fd, so keep it for rare
 * occasions. */
int sockets_search(const union ip *local, bool (*visit)(int fd, void *arg), void *arg);

int sockets_find_listener(const union ip *local);
int sockets_find_connection(const union ip *local, const union ip *remote);

/* How many bytes wait to be read. */
int socket_backlog(int fd);

#endif
