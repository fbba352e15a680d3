/* Changes the test's view of the system. A change applies to the calling thread, and to the threads
 * and processes that it starts later. A function that lacks the privilege skips the test. */
#ifndef TESTS_SYSTEM_H
#define TESTS_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

bool io_uring_is_allowed(void);
/* Makes io_uring_setup fail, as a container's seccomp profile does. */
void forbid_io_uring(void);

/* Moves to a new network namespace that has only loopback. */
void enter_private_network(void);
/* Adds an nftables rule for the packets that this thread sends. Call only in a private network. */
void add_firewall_rule(const char *rule);
/* Moves to a new mount namespace, in which the file at `path` holds `text`. */
void replace_file_privately(const char *path, const char *text);

/* Returns the path of a new file that holds `text`. The end of the scenario removes the file. */
const char *temporary_file(const char *text);

/* Returns a socket bound to *port on 127.0.0.1. If *port is 0, stores the port that the kernel
 * chose. */
int loopback_socket(int type, int *port);

/* Counts this process's fds whose link in /proc/self/fd contains `text`. */
size_t count_fds(const char *text);

/* The CPU time that all threads of a process have used. */
uint64_t cpu_time_us(pid_t pid);

/* Removes the files that the shm provider has left for a process, and returns their number. */
size_t remove_shm_files(pid_t pid);

#endif
