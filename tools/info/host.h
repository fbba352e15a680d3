/* What bears on a runtime besides its options: the kernel, limits and the environment. */
#ifndef INFO_HOST_H
#define INFO_HOST_H

#include <sys/resource.h>
#include <sys/utsname.h>

struct host {
	struct utsname kernel;
	struct rlimit memlock, fds;
};

void host_read(struct host *host);

/* Calls @p fn for each variable that fabrt or libfabric would read. A secret's value is withheld.
 */
void host_each_variable(void (*fn)(void *arg, const char *name, const char *value), void *arg);

#endif
