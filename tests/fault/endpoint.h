/* An endpoint of libfabric's tcp or verbs, of the variant's type, with no runtime behind it. */
#ifndef TESTS_FAULT_ENDPOINT_H
#define TESTS_FAULT_ENDPOINT_H

#include <stddef.h>
#include <stdint.h>

#include "wire/handshake.h"

struct endpoint;

/* With its layers, as in tcp;ofi_rxm. */
const char *endpoint_provider(void);

/* Each endpoint talks to a port at rail_host(), and is valid until the scenario ends. */
/* Sends `data` in the connection request. Returns NULL if the request is refused. */
struct endpoint *endpoint_connect(int port, const void *data, size_t len);
struct endpoint *endpoint_connectionless(int port);

struct rail_name endpoint_name(struct endpoint *endpoint);

/* Turns until the message is sent. A send on a closed connection is not an error. */
void endpoint_send(struct endpoint *endpoint, const void *data, size_t len);
/* Calls `take` for each message that has come. */
void endpoint_poll(struct endpoint *endpoint,
		   void (*take)(void *arg, const uint8_t *message, size_t len), void *arg);

#endif
