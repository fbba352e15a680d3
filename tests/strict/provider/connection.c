#include "connection.h"

#include <stdlib.h>

#include "cm.h"
#include "cq.h"

static void handle_packets(struct connection *connection)
{
	for (struct packet *packet; (packet = stream_receive(&connection->stream));) {
		if (packet->header.kind < TRANSMIT_KINDS) {
			target_handle_request(connection, packet);
			continue;
		}
		if (packet->header.kind == KIND_REPLY)
			initiator_handle_reply(connection, packet);
		free(packet);
	}
}

/* Requests still in the inbox are dropped, because their initiator treats them as failed. */
static void end(struct connection *connection)
{
	initiator_fail_all(connection);
	if (connection_is_link(connection))
		cm_link_ended(connection->endpoint);
	connection_close(connection);
}

static void serve(struct watch *watch)
{
	struct connection *connection = container_of(watch, struct connection, stream.watch);
	uint64_t now = clock_now();
	handle_packets(connection);
	if (!connection->stream.ended)
		target_serve(connection);
	if (connection->failed || (connection->stream.ended && !connection_is_silent(connection))) {
		end(connection);
		return;
	}
	if (connection->stream.ended) {
		target_land_all(connection);
		connection_wake_at(connection, now + SWITCH_PERIOD);
	}
	initiator_serve(connection, now);
}

struct connection *connection_open(struct endpoint *endpoint, int fd, fi_addr_t peer)
{
	struct connection *connection = allocate(sizeof *connection);
	*connection = (struct connection){.endpoint = endpoint, .peer = peer};
	list_init(&connection->unsent);
	list_init(&connection->sent);
	list_init(&connection->inbox);
	list_init(&connection->lingering);
	stream_open(&connection->stream, &endpoint->cq->poller, fd, serve);
	list_append(&endpoint->connections, &connection->node);
	return connection;
}

void connection_close(struct connection *connection)
{
	target_land_all(connection);
	packets_free(&connection->inbox);
	posts_drop(&connection->sent);
	posts_drop(&connection->unsent);
	stream_close(&connection->stream);
	list_remove(&connection->node);
	free(connection);
}

struct connection *connection_find(const struct endpoint *endpoint, fi_addr_t peer)
{
	list_each (node, &endpoint->connections)
		if (connection_of(node)->peer == peer)
			return connection_of(node);
	return NULL;
}

void connection_wake_at(struct connection *connection, uint64_t time)
{
	poller_wake_at(connection->stream.watch.poller, time);
}
