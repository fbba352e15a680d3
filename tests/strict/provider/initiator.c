/* The initiator's side of a post, from the doorbell to the completion. */
#include "av.h"
#include "connection.h"
#include "memory.h"

/* A target does not start a request after its deadline, and has this long to finish a request. */
#define GRACE (50 * MILLISECOND)

static uint8_t kinds_to_follow(uint64_t order, enum kind kind)
{
	static const uint64_t after[TRANSMIT_KINDS][TRANSMIT_KINDS] = {
		[KIND_SEND] = {FI_ORDER_SAS, FI_ORDER_SAW, FI_ORDER_SAR},
		[KIND_WRITE] = {FI_ORDER_WAS, FI_ORDER_WAW, FI_ORDER_WAR},
		[KIND_READ] = {FI_ORDER_RAS, FI_ORDER_RAW, FI_ORDER_RAR},
	};
	uint8_t kinds = 0;
	for (int earlier = 0; earlier < TRANSMIT_KINDS; earlier++)
		if (order & after[kind][earlier])
			kinds |= 1 << earlier;
	return kinds;
}

/* Requests are reordered only by their due times, so no request waits for a later one. */
static uint64_t choose_due(struct connection *connection, const struct header *request)
{
	struct domain *domain = connection->endpoint->domain;
	uint64_t due = later(clock_now(), domain->busy_until) + domain->nic->delay_us * MICROSECOND;
	domain->busy_until = due;
	if (domain->knobs->jitter && domain_chance(domain, 1, 4))
		due += rng_below(&domain->rng, domain->knobs->jitter);
	for (int kind = 0; kind < TRANSMIT_KINDS; kind++)
		if (request->follows & 1 << kind)
			due = later(due, connection->last_due[kind]);
	connection->last_due[request->kind] = due;
	return due;
}

static void plan(struct connection *connection, struct post *post)
{
	const struct endpoint *endpoint = connection->endpoint;
	struct header *request = &post->request;
	if (endpoint->domain->nic->failing)
		request->fault = FAULT_NO_EFFECT;
	request->kind = post->kind;
	request->id = ++connection->last_id;
	request->len = post->local.len;
	request->payload_size = post->kind == KIND_READ ? 0 : post->local.len;
	request->may_linger = !(endpoint->domain->profile->confirms_delivery &&
				post->flags & FI_DELIVERY_COMPLETE);
	request->follows = kinds_to_follow(endpoint->order, post->kind);
	request->due = choose_due(connection, request);
	request->replies_seen = connection->replies_seen;
	request->from = endpoint->address;
	request->vni = endpoint->domain->vni;
	if (endpoint->av)
		request->to = av_peer(endpoint->av, post->peer)->address;
}

/* A connected endpoint never times out. Only closing it returns its buffers. */
static uint64_t deadline_from(const struct connection *connection, uint64_t time)
{
	const struct knobs *knobs = connection->endpoint->domain->knobs;
	return connection_is_link(connection) ? NEVER - GRACE : time + knobs->give_up;
}

static bool send_post(struct connection *connection, struct post *post)
{
	/* The socket of a stopped peer may still accept bytes, so a successful send shows no
	 * liveness. */
	uint64_t alive = list_first(&connection->sent) ? connection->last_heard : clock_now();
	post->request.deadline = deadline_from(connection, later(post->request.due, alive));
	struct packet *packet = packet_new(post->request);
	if (post->kind != KIND_READ)
		buffer_read(connection->endpoint->domain, &post->local, packet->payload);
	list_append(&connection->sent, &post->node);
	return stream_send(&connection->stream, packet);
}

static void send_posts(struct connection *connection)
{
	bool has_room = stream_flush(&connection->stream);
	if (connection->stream.ended || !list_first(&connection->unsent))
		return;
	if (connection_is_silent(connection)) {
		connection_wake_at(connection, clock_now() + SWITCH_PERIOD);
		return;
	}
	while (has_room && list_first(&connection->unsent))
		has_room = send_post(connection, post_of(list_pop(&connection->unsent)));
}

static struct connection *route(const struct post *post)
{
	struct endpoint *endpoint = post->endpoint;
	if (!endpoint->av)
		return connection_of(list_first(&endpoint->connections));
	struct connection *connection = connection_find(endpoint, post->peer);
	if (connection)
		return connection;
	union ip ip = address_ip(av_peer(endpoint->av, post->peer)->address);
	int fd = loopback_connect(&ip);
	return fd < 0 ? NULL : connection_open(endpoint, fd, post->peer);
}

void initiator_submit(struct post *post)
{
	struct connection *connection = route(post);
	if (!connection) {
		post_end(post, post->endpoint->av ? FI_EHOSTUNREACH : FI_ECANCELED);
		return;
	}
	plan(connection, post);
	connection_wake_at(connection, deadline_from(connection, post->request.due) + GRACE);
	list_append(&connection->unsent, &post->node);
	send_posts(connection);
}

static struct post *find_sent(const struct connection *connection, uint64_t id)
{
	list_each (node, &connection->sent)
		if (post_of(node)->request.id == id)
			return post_of(node);
	return NULL;
}

static void end_in_order(struct connection *connection)
{
	const struct post *first;
	while ((first = post_of(list_first(&connection->sent))) && first->answered)
		post_end(post_of(list_pop(&connection->sent)), 0);
}

void initiator_handle_reply(struct connection *connection, const struct packet *reply)
{
	struct post *post = find_sent(connection, reply->header.id);
	connection->replies_seen++;
	connection->last_heard = clock_now();
	if (!post || connection->failed)
		return;
	post->answered = true;
	post->error = (int)reply->header.error;
	if (post->kind == KIND_READ)
		buffer_write(connection->endpoint->domain, &post->local, reply->payload,
			     reply->header.payload_size);
	if (!connection_is_link(connection)) {
		list_remove(&post->node);
		post_end(post, post->error);
	} else if (post->error) {
		connection->failed = true;
	} else {
		end_in_order(connection);
	}
}

static void give_up_at(struct connection *connection, struct post *post, uint64_t deadline,
		       uint64_t now)
{
	if (now < deadline + GRACE) {
		connection_wake_at(connection, deadline + GRACE);
		return;
	}
	list_remove(&post->node);
	post_end(post, FI_ETIMEDOUT);
}

void initiator_serve(struct connection *connection, uint64_t now)
{
	send_posts(connection);
	list_each (node, &connection->sent)
		give_up_at(connection, post_of(node), post_of(node)->request.deadline, now);
	/* Unsent posts do not time out while the peer answers other posts. */
	list_each (node, &connection->unsent) {
		uint64_t since = later(post_of(node)->request.due, connection->last_heard);
		give_up_at(connection, post_of(node), deadline_from(connection, since), now);
	}
}

void initiator_fail_all(struct connection *connection)
{
	int error = connection_is_link(connection) ? FI_ECANCELED : FI_EHOSTUNREACH;
	for (struct post *post; (post = post_of(list_pop(&connection->sent)));)
		post_end(post, post->error ? post->error : error);
	posts_end(&connection->unsent, error);
}
