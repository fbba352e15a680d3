/* Carries out the requests that have arrived, each when it is due, and answers them. */
#include <stdlib.h>

#include "av.h"
#include "connection.h"
#include "memory.h"

void target_handle_request(struct connection *connection, struct packet *request)
{
	struct list *place = connection->inbox.prev;
	while (place != &connection->inbox && packet_of(place)->header.due > request->header.due)
		place = place->prev;
	list_insert_after(place, &request->node);
}

static void land(struct connection *connection, const struct packet *write)
{
	struct buffer to;
	if (buffer_remote(connection->endpoint, &write->header, &to))
		buffer_write(connection->endpoint->domain, &to, write->payload, to.len);
}

static void land_first(struct connection *connection)
{
	struct packet *write = packet_of(list_pop(&connection->lingering));
	land(connection, write);
	free(write);
}

static void land_answered_by(struct connection *connection, uint64_t reply_number)
{
	const struct packet *write;
	while ((write = packet_of(list_first(&connection->lingering))) &&
	       write->reply_number <= reply_number)
		land_first(connection);
}

void target_land_all(struct connection *connection)
{
	land_answered_by(connection, UINT64_MAX);
}

void target_land_in_domain(struct domain *domain)
{
	list_each (each, &domain->endpoints)
		list_each (node, &container_of(each, struct endpoint, node)->connections)
			target_land_all(connection_of(node));
}

static void land_due(struct connection *connection, uint64_t now)
{
	const struct packet *write;
	while ((write = packet_of(list_first(&connection->lingering))) && write->header.due <= now)
		land_first(connection);
	if (write)
		connection_wake_at(connection, write->header.due);
}

static struct packet *reply_to(const struct header *request, size_t payload_size)
{
	return packet_new((struct header){
		.kind = KIND_REPLY,
		.id = request->id,
		.error = request->fault ? FI_EIO : 0,
		.payload_size = payload_size,
	});
}

/* Returns whether the reply has been sent. */
static bool answer(struct connection *connection, struct packet *reply)
{
	if (reply->header.error && connection_is_link(connection)) {
		target_land_all(connection);
		connection->failed = true;
	}
	connection->replies_sent++;
	return stream_send(&connection->stream, reply);
}

static void refuse(struct connection *connection, const struct header *request, int error)
{
	struct packet *reply = reply_to(request, 0);
	reply->header.error = error;
	answer(connection, reply);
}

static void serve_send(struct connection *connection, const struct packet *send)
{
	struct endpoint *endpoint = connection->endpoint;
	struct post *receive = post_of(list_pop(&endpoint->receives));
	size_t len = send->header.len;
	endpoint->domain->nic->receives--;
	receive->len = len < receive->local.len ? len : receive->local.len;
	receive->excess = len - receive->len;
	buffer_write(endpoint->domain, &receive->local, send->payload, receive->len);
	if (receive->excess)
		refuse(connection, &send->header, FI_EREMOTEIO);
	else
		answer(connection, reply_to(&send->header, 0));
	post_end(receive, receive->excess ? FI_ETRUNC : 0);
}

static void serve_read(struct connection *connection, const struct header *read,
		       const struct buffer *from)
{
	struct packet *reply = reply_to(read, from->len);
	buffer_read(connection->endpoint->domain, from, reply->payload);
	answer(connection, reply);
}

/* A write may land after its reply only if that reply reports success and has been sent. After an
 * error, the write must not land any more. */
static void serve_write(struct connection *connection, struct packet *write)
{
	uint64_t linger = connection->endpoint->domain->knobs->linger;
	struct packet *reply = reply_to(&write->header, 0);
	bool lingers = linger && write->header.may_linger && !write->header.fault;
	write->reply_number = connection->replies_sent + 1;
	write->header.due = clock_now() + linger;
	list_append(&connection->lingering, &write->node);
	if (!lingers)
		target_land_all(connection);
	if (!answer(connection, reply))
		target_land_all(connection);
}

static bool knows_initiator(const struct endpoint *endpoint, const struct header *request)
{
	if (!endpoint->domain->profile->target_must_know_initiator)
		return true;
	const struct peer *initiator = av_find(endpoint->av, request->from);
	if (!initiator)
		violation("RMA arrived from an endpoint that was never put in the target's AV");
	return !initiator->removed;
}

/* Returns the error to refuse the request with, or 0. */
static int admit(const struct endpoint *endpoint, const struct header *request,
		 struct buffer *buffer)
{
	struct strict_nic *nic = endpoint->domain->nic;
	if (!address_equal(request->to, endpoint->address) || request->vni != endpoint->domain->vni)
		return FI_EHOSTUNREACH;
	if (request->fault == FAULT_NO_EFFECT || nic->failing)
		return FI_EIO;
	if (request->kind == KIND_SEND ||
	    (knows_initiator(endpoint, request) && buffer_remote(endpoint, request, buffer)))
		return 0;
	nic->refused_rma++;
	return FI_EACCES;
}

/* A send or read takes effect after the writes that had completed when it was posted. */
static void land_ahead_of(struct connection *connection, const struct header *request)
{
	if (request->follows & 1 << KIND_WRITE)
		target_land_all(connection);
	else
		land_answered_by(connection, request->replies_seen);
}

/* Takes the request from the inbox, unless it is a send that has to wait for a receive. */
static bool try_request(struct connection *connection, struct packet *request)
{
	struct endpoint *endpoint = connection->endpoint;
	const struct header *header = &request->header;
	struct buffer buffer = {0};
	int error = admit(endpoint, header, &buffer);
	if (!error && header->kind == KIND_SEND && !list_first(&endpoint->receives)) {
		endpoint->starved = true;
		return false;
	}
	list_remove(&request->node);
	if (error) {
		refuse(connection, header, error);
	} else if (header->kind == KIND_WRITE) {
		serve_write(connection, request);
		return true;
	} else {
		land_ahead_of(connection, header);
		if (header->kind == KIND_SEND)
			serve_send(connection, request);
		else
			serve_read(connection, header, &buffer);
	}
	free(request);
	return true;
}

static void serve_inbox(struct connection *connection)
{
	unsigned waiting_kinds = 0;
	list_each (node, &connection->inbox) {
		struct packet *request = packet_of(node);
		const struct header header = request->header;
		uint64_t now = clock_now();
		if (connection->failed)
			return;
		if (header.due > now) {
			connection_wake_at(connection, header.due);
			return;
		}
		if (header.deadline < now) {
			list_remove(node);
			free(request);
		} else if (header.follows & waiting_kinds || !try_request(connection, request)) {
			waiting_kinds |= 1U << header.kind;
		}
	}
}

void target_serve(struct connection *connection)
{
	if (!connection_is_silent(connection))
		serve_inbox(connection);
	else if (list_first(&connection->inbox))
		connection_wake_at(connection, clock_now() + SWITCH_PERIOD);
	if (list_first(&connection->lingering))
		land_due(connection, clock_now());
}
