/* Plain TCP on loopback. The runtimes keep turning while any of these waits. */
#ifndef TESTS_FAULT_SOCKETS_H
#define TESTS_FAULT_SOCKETS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

/* A port that a runtime can listen on, and that the kernel gives nobody else in this scenario. */
int reserve_port(void);
/* A socket that listens to the end of the scenario, and accepts only when told to. */
int tcp_listen(int *port);
const char *loopback_address(int port);
struct sockaddr_in loopback_sockaddr(int port);

/* The caller closes these. */
int tcp_accept(int listener);
int tcp_connect(int port);

void tcp_send(int fd, const void *data, size_t len);
void tcp_receive(int fd, void *to, size_t len);
bool is_readable(int fd);
/* Whether the other side has closed or reset the connection. */
bool is_hung_up(int fd);

#endif
