/* Plain TCP on loopback, and Unix sockets. The runtimes keep turning while any of these waits. */
#ifndef TESTS_FAULT_SOCKETS_H
#define TESTS_FAULT_SOCKETS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/un.h>

/* A listening address: a port on loopback, or an abstract Unix socket name as a local rail has. */
struct entrance {
	union {
		struct sockaddr any;
		struct sockaddr_in tcp;
		struct sockaddr_un local;
	};
	socklen_t len;
};

struct entrance entrance_at_port(int port);
struct entrance entrance_named(const void *name, size_t len);

/* Asserts that `fd` is valid, closes it at the end of the scenario, and returns it. */
int keep_fd(int fd);

/* Skips a scenario that needs a rail's listener and links to be sockets. */
void need_rail_sockets(void);

/* A port that a runtime can listen on, and that the kernel gives nobody else in this scenario. */
int reserve_port(void);
/* A socket that listens to the end of the scenario, and accepts only when told to. */
int tcp_listen(int *port);
/* Likewise, with the socket type that the variant's rails use. */
int listen_like_a_rail(struct entrance *at);
const char *loopback_address(int port);
struct sockaddr_in loopback_sockaddr(int port);

/* The caller closes these. */
int tcp_accept(int listener);
int tcp_connect(int port);
int entrance_connect(const struct entrance *entrance);

void tcp_send(int fd, const void *data, size_t len);
void tcp_receive(int fd, void *to, size_t len);
/* One message on a Unix socket. */
void send_with_fds(int fd, const void *data, size_t len, const int *fds, size_t count);
/* Returns the length of the message, or 0 for a hang-up. The message must carry exactly this many
 * fds. */
size_t receive_fds(int fd, int *fds, size_t count);
bool is_readable(int fd);
/* Whether the other side has closed or reset the connection. */
bool is_hung_up(int fd);

#endif
