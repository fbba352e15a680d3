/* The test's surroundings. A change to them holds for the calling thread and for the threads and
 * processes that it starts later. A function that lacks the privilege skips the test. */
#ifndef TESTS_SYSTEM_H
#define TESTS_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

bool io_uring_is_allowed(void);
/* As a container's seccomp profile does. */
void forbid_io_uring(void);

/* Moves to a new network namespace that has only loopback. */
void enter_private_network(void);
/* Moves to a new mount namespace, in which the file at `path` holds `text`. */
void replace_file_privately(const char *path, const char *text);

/* The path of a new file that holds `text`, to the end of the scenario. */
const char *temporary_file(const char *text);

/* A socket of this type, bound to *port on 127.0.0.1; a port of 0 is replaced by the one given. */
int loopback_socket(int type, int *port);

/* How many of this process's fds have `text` in what they link to in /proc. */
size_t count_fds(const char *text);

/* Removes the files that the shm provider has left for a process, and gives their number. */
size_t remove_shm_files(pid_t pid);

#endif
