/* What the example services and their clients have in common. */
#ifndef EXAMPLES_SUPPORT_H
#define EXAMPLES_SUPPORT_H

#include <fabrt/fabrt.h>

/* Returns the program's one argument, HOST:PORT; or prints the usage and exits. */
const char *address_argument(int argc, char **argv, const char *purpose);

/* Returns the number in @p text, which was given for @p option; or says what would do and exits. */
unsigned option_between(const char *option, const char *text, unsigned least, unsigned most);

/* Returns @p rc, the result of a fabrt call; or, if that failed, says why and exits. */
int check(int rc);

/* If the operation failed, says why and exits. */
void check_result(const fabrt_result_t *result);

/* Listens, prints the port, and turns the loop until SIGINT or SIGTERM. */
void serve_until_stopped(fabrt_t *rt, const char *address);

/* Returns once the server is up, or exits. */
fabrt_peer_t connect_to(fabrt_t *rt, const char *address);

double seconds_now(void);

#endif
