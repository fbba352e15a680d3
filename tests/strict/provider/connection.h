/* A socket between two endpoints, which carries requests and a reply to each.
 *
 * A connected endpoint has one, and is both initiator and target on it. A connectionless endpoint
 * opens one to each peer that it posts to, and is the target on those that it accepts. */
#pragma once

#include "endpoint.h"

struct connection {
	struct stream stream;
	struct list node;
	struct endpoint *endpoint;
	fi_addr_t peer;
	bool failed; /* on a connected endpoint, the first error ends the connection */

	/* As the initiator. */
	struct list unsent, sent; /* posts */
	uint64_t last_id, replies_seen, last_heard;
	uint64_t last_due[TRANSMIT_KINDS];

	/* As the target. */
	struct list inbox;     /* requests, by the time that they are due */
	struct list lingering; /* writes that have been answered, and have yet to land */
	uint64_t replies_sent;
};

struct connection *connection_open(struct endpoint *endpoint, int fd, fi_addr_t peer);
/* Drops the connection's posts without completions. */
void connection_close(struct connection *connection);
struct connection *connection_find(const struct endpoint *endpoint, fi_addr_t peer);
void connection_wake_at(struct connection *connection, uint64_t time);

void initiator_submit(struct post *post);
void initiator_handle_reply(struct connection *connection, const struct packet *reply);
/* @now must have been read before the socket was last read. */
void initiator_serve(struct connection *connection, uint64_t now);
void initiator_fail_all(struct connection *connection);

/* Takes ownership of the packet. */
void target_handle_request(struct connection *connection, struct packet *request);
void target_serve(struct connection *connection);
void target_land_all(struct connection *connection);
void target_land_in_domain(struct domain *domain);

static inline struct connection *connection_of(struct list *node)
{
	return node ? container_of(node, struct connection, node) : NULL;
}

static inline bool connection_is_silent(const struct connection *connection)
{
	return connection->endpoint->domain->nic->silent;
}

/* Whether the connection belongs to a connected endpoint. */
static inline bool connection_is_link(const struct connection *connection)
{
	return !connection->endpoint->av;
}
