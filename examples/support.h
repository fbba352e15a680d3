/* Functions that the example servers and clients share. */
#ifndef EXAMPLES_SUPPORT_H
#define EXAMPLES_SUPPORT_H

#include <fabrt/fabrt.h>

/* Returns the program's only argument, HOST:PORT. Otherwise prints the usage and exits. */
const char *address_argument(int argc, char **argv, const char *purpose);

/* Parses @p text, the value of @p option. Exits with an error if it is not a number in the
 * range. */
unsigned option_between(const char *option, const char *text, unsigned min, unsigned max);

/* Returns @p rc, the result of a fabrt call. If the call failed, prints the error and exits. */
int check(int rc);

/* If the operation failed, prints the error and exits. */
void check_result(const fabrt_result_t *result);

/* Runs the loop until every client has its answers and has left, for at most five seconds. */
void drain(fabrt_t *rt);

/* Listens, prints the port, runs the loop until SIGINT or SIGTERM, and drains. */
void serve_until_stopped(fabrt_t *rt, const char *address);

/* Returns once the connection is up. Exits if the connection fails. */
fabrt_peer_t connect_to(fabrt_t *rt, const char *address);

double seconds_now(void);

#endif
