/* Forbids system calls, as a container's profile does. */
#ifndef TESTS_SECCOMP_H
#define TESTS_SECCOMP_H

#include <stdbool.h>

/* Makes the system call fail with EPERM, in the calling thread and in the threads and processes
 * that it starts. Returns false and sets errno if no filter can be installed. */
bool forbid_system_call(int number);

#endif
