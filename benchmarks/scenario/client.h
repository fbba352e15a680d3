/* The measuring end: a runtime, connected to a server that it has started. */
#ifndef SCENARIO_CLIENT_H
#define SCENARIO_CLIENT_H

#include "options.h"
#include "server.h"

struct client {
	const struct options *options;
	struct server_process server;
	struct loop loop;
	fabrt_peer_t peer;
};

void client_open(struct client *client, const struct options *options);
void client_close(struct client *client);

/* Calls a method with an empty request, and waits for a reply of this length. */
void client_ask(struct client *client, uint32_t method, void *reply, size_t len);

void client_echo(struct client *client, uint64_t word, fabrt_done_fn done, void *arg);
void must_have_echoed(const fabrt_result_t *result, uint64_t word);

#endif
