/* Keeps a forked child out of its parent's runtimes.
 *
 * Close-on-exec does not help a child that never calls exec: its copies of the control sockets
 * would hide the parent's death. So the child closes every fd that fabrt owns. */
#ifndef FABRT_RUNTIME_FORKS_H
#define FABRT_RUNTIME_FORKS_H

/* Installs the fork handler, once for the process. */
int forks_watch(void);

/* Differs in a child from what it was in the parent. */
extern unsigned fork_generation;

/* Marks @fd, unless it is negative, as fabrt's own. Returns it. */
int fd_own(int fd);
/* Unmarks an fd that something else is about to close. */
void fd_disown(int fd);
/* Unmarks and closes. Harmless on a negative fd. */
void fd_close(int fd);

#endif
