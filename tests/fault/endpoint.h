/* A connected endpoint of libfabric's tcp provider, with no runtime behind it. */
#ifndef TESTS_FAULT_ENDPOINT_H
#define TESTS_FAULT_ENDPOINT_H

#include <stddef.h>
#include <stdint.h>

struct endpoint;

/* Connects to a port on loopback, with `data` in the request. Lasts to the end of the scenario.
 * NULL if the request is refused. */
struct endpoint *endpoint_connect(int port, const void *data, size_t len);

/* Sends a copy. A connection that has ended takes it silently. */
void endpoint_send(struct endpoint *endpoint, const void *data, size_t len);
/* Calls `take` for each message that has come. */
void endpoint_poll(struct endpoint *endpoint,
		   void (*take)(void *arg, const uint8_t *message, size_t len), void *arg);

#endif
