/* A server in a second process on this host. */
#ifndef BENCH_LOCAL_H
#define BENCH_LOCAL_H

#include "options.h"

#include <sys/types.h>

struct local_server {
	pid_t pid;
	char address[32];
};

/* Returns once the server listens on loopback. With options->pin, the server and this process
 * each have a core of their own by then. It forks, so call it before opening a runtime. */
bool local_server_start(struct local_server *server, const struct options *options);

/* Ends the server, and says whether it ended well. */
bool local_server_stop(struct local_server *server);

#endif
