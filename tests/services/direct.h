/* The test itself as a client, for the requests that a service's own client never makes. */
#ifndef TESTS_DIRECT_H
#define TESTS_DIRECT_H

#include "../../examples/waiting.h"

struct direct {
	fabrt_t *rt;
	fabrt_peer_t server;
};

struct direct direct_open(int port);

/* The reply must be empty. */
void assert_accepts(struct direct direct, uint32_t method, const void *data, size_t len);
void assert_refuses(struct direct direct, uint32_t method, const void *data, size_t len,
		    const char *why);

/* Waits for a call's end. */
void assert_refused(struct direct direct, struct future *call, const char *why);

#endif
