/* Keeps a forked child out of its parent's runtimes.
 *
 * Close-on-exec does not help a child that never calls exec: its copies of the control sockets
 * would hide the parent's death. So the child closes every fd that fabrt owns. */
#ifndef FABRT_RUNTIME_FORKS_H
#define FABRT_RUNTIME_FORKS_H

/* Installs the fork handler, once for the process. */
int forks_watch(void);

/* Incremented in the child by every fork. */
extern unsigned fork_generation;

/* Marks @fd as owned by fabrt, unless it is negative. Returns @fd. */
int fd_own(int fd);
/* Unmarks an fd that something else is about to close. */
void fd_disown(int fd);
/* Unmarks and closes @fd. Does nothing if it is negative. */
void fd_close(int fd);

#endif
