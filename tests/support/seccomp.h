/* Forbids system calls, as a container's profile does. */
#ifndef TESTS_SECCOMP_H
#define TESTS_SECCOMP_H

#include <stdbool.h>

/* It fails with EPERM from now on, in the calling thread and in what that starts. False, with
 * errno, if no filter can be installed. */
bool forbid_system_call(int number);

#endif
