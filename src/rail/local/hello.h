/* The Unix socket of a local link. Each side's first message is the hello, which carries the link
 * token and passes two fds: the sender's ring and the eventfd that wakes the sender. Each later
 * message is a grant, which passes the memfd of a region and an offset in it.
 *
 * Socket names are abstract, so they leave no file and reach only the same network namespace.
 * Every function that can fail returns -errno. -EAGAIN means that the call can be retried later. */
#ifndef FABRT_RAIL_LOCAL_HELLO_H
#define FABRT_RAIL_LOCAL_HELLO_H

#include "wire/handshake.h"

struct hello {
	uint8_t token[LINK_TOKEN_SIZE];
	size_t len;
	int ring_fd, wake_fd; /* -1 if closed */
};

/* These three return a non-blocking socket. */
int hello_listen(const struct rail_name *name);
int hello_accept(int listener);
int hello_connect(const struct rail_name *name);

int hello_send(int fd, const struct hello *hello);
/* Returns -EMFILE if the process has no room for the fds. The hello is then lost. */
int hello_receive(int fd, struct hello *hello);
void hello_close_fds(struct hello *hello);

int grant_send(int fd, int memfd, uint64_t offset);
/* Returns the memfd. Returns -EPROTO if no grant is waiting, and -EMFILE if one is lost. */
int grant_receive(int fd, uint64_t *offset);

#endif
