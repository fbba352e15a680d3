/* Measures and limits the resources of a process. Each function takes the id of this process or of
 * a child. */
#ifndef TESTS_FAULT_PROCESS_H
#define TESTS_FAULT_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* A sanitizer holds freed memory back, and dies where it cannot map more. */
bool is_sanitized(void);

size_t open_fds(pid_t pid);
/* Resident bytes, less those of files and of the memory that a target shares with its test. */
size_t private_memory(pid_t pid);
/* The most resident bytes, of any kind, that the process has ever had. */
size_t peak_memory(pid_t pid);
/* Turns for a while, in which the process must use little of the CPU. */
void assert_does_not_spin(pid_t pid);

/* Raises the fd limit of this process and its future children to `count`, or skips the test. */
void need_fds(size_t count);
/* Until lift_limits, the process can get only this many more fds, or bytes. */
void limit_fds(pid_t pid, size_t spare);
void limit_memory(pid_t pid, size_t spare);
/* A limit that covers shared mappings too. The stack cannot grow past it either. */
void limit_address_space(pid_t pid, size_t spare);
void lift_limits(pid_t pid);

#endif
