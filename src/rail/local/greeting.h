/* The Unix socket of a link, on which each side sends one message: its token, ring and bell.
 *
 * Names are abstract, so they leave no file, and reach only the same network namespace. */
#ifndef FABRT_RAIL_LOCAL_GREETING_H
#define FABRT_RAIL_LOCAL_GREETING_H

#include "wire/handshake.h"

struct greeting {
	uint8_t token[LINK_TOKEN_SIZE];
	size_t len;
	int ring_fd, bell_fd; /* or -1 */
};

/* These return the fd. */
int greeting_listen(const struct rail_name *name);
int greeting_accept(int listener);
int greeting_connect(const struct rail_name *name);

/* -EAGAIN, from these and from the two before: try again later. */
int greeting_send(int fd, const struct greeting *greeting);
/* -EMFILE if its fds have found no room; then it is lost. */
int greeting_receive(int fd, struct greeting *greeting);

/* Closes the fds that it still has. */
void greeting_discard(struct greeting *greeting);

#endif
