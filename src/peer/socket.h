/* Control sockets: a seam that the simulation replaces.
 *
 * Every fd is non-blocking, close-on-exec and closed in a forked child. Errors are negative errno
 * values, -EAGAIN among them. */
#ifndef FABRT_PEER_SOCKET_H
#define FABRT_PEER_SOCKET_H

#include "wire/address.h"

/* Returns the fd, and fills in the port of @at. */
int socket_listen(union ip *at, bool reuse_port);
/* Returns an fd to watch in the listener's stead, which is readable when that is. A poll of
 * io_uring's would keep the listener, and so its port, for a while after this process has died. */
int socket_listen_epoll(int listener);
/* Takes whatever that has returned, even an error. */
void socket_close_listen_epoll(int sentry);
/* These return the fd. The kernel ends an idle connection that is cut off for about @timeout_ms. */
int socket_accept(int listener, uint64_t timeout_ms);
int socket_connect(const union ip *to, uint64_t timeout_ms);
/* Once the fd is writable: whether the connection was made. */
int socket_connected(int fd);
int socket_addresses(int fd, union ip *local, union ip *remote);

/* All or nothing: a handshake's few bytes always fit. */
int socket_send(int fd, const void *bytes, size_t len);
/* How many bytes it read; 0 at the end. */
int socket_receive(int fd, void *bytes, size_t size);
/* Ends the connection, even if another process has a copy of the fd. */
void socket_close(int fd);

#endif
