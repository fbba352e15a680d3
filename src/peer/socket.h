/* The TCP sockets of control connections. The simulation replaces socket.c.
 *
 * Every fd is non-blocking, close-on-exec, and closed in a forked child. Errors are negative errno
 * values, including -EAGAIN. */
#ifndef FABRT_PEER_SOCKET_H
#define FABRT_PEER_SOCKET_H

#include "wire/address.h"

/* Returns the fd, and fills in the port of @at. */
int socket_listen(union ip *at, bool reuse_port);
/* Returns an epoll fd that is readable when @listener is, for the loop to watch. An io_uring poll
 * on the listener itself would keep its port in use for a while after this process has died. */
int socket_listen_epoll(int listener);
/* Does nothing if @epoll is negative. */
void socket_close_listen_epoll(int epoll);
/* These return the fd. The kernel ends a connection that is cut off for about @timeout_ms. */
int socket_accept(int listener, uint64_t timeout_ms);
int socket_connect(const union ip *to, uint64_t timeout_ms);
/* Call once the fd is writable. Returns 0 if the connection was made. */
int socket_connected(int fd);
int socket_addresses(int fd, union ip *local, union ip *remote);

/* Sends all of the bytes, or fails. The few bytes of a handshake always fit. */
int socket_send(int fd, const void *bytes, size_t len);
/* Returns the number of bytes read; 0 at the end of the connection. */
int socket_receive(int fd, void *bytes, size_t size);
/* Ends the connection, even if another process has a copy of the fd. */
void socket_close(int fd);

#endif
