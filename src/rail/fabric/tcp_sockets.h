/* Finds the tcp provider's sockets, whose fds libfabric does not reveal before 2.2.
 *
 * The kernel gives a new socket the lowest free fd. So the caller notes that fd before a libfabric
 * call that makes a socket, and checks the guess by the socket's addresses afterwards. The guess is
 * wrong only if an fd was opened or closed in between, as by another thread. */
#ifndef FABRT_RAIL_FABRIC_TCP_SOCKETS_H
#define FABRT_RAIL_FABRIC_TCP_SOCKETS_H

#include "wire/address.h"

enum {
	FDS_PER_SLICE = 128
};

/* Returns the lowest free fd, or -1 if the process has none. @open_fd is any open fd. */
int lowest_free_fd(int open_fd);

/* Whether @fd is a TCP socket that is bound to @local, whose host may be the wildcard. */
bool tcp_is_bound_to(int fd, const union ip *local);
/* Fails for a listener, and for a connection that was reset. */
bool tcp_get_remote(int fd, union ip *remote);
int tcp_unread_bytes(int fd);

/* Stores in @found the TCP sockets bound to @local among the FDS_PER_SLICE fds from @first, and
 * returns their number. Returns -1 if none of those fds is open. */
int tcp_scan_slice(int first, const union ip *local, int found[FDS_PER_SLICE]);

/* Returns the fd of the connection from @local to @remote, or of the listener at @local if @remote
 * is NULL, or -1. The cost grows with the distance between that fd and @guess. */
int tcp_find(int guess, const union ip *local, const union ip *remote);

#endif
