#include "system/sockets.h"

#include <poll.h>
#include <string.h>

#include "core/arena.h"
#include "core/config.h"
#include "core/report.h"
#include "core/rng.h"
#include "system/process.h"

struct listener {
	struct descriptor descriptor;
	struct list backlog;
};

/* One end of a connection. */
struct stream {
	struct descriptor descriptor;
	struct list in_all, in_backlog;
	struct stream *other; /* NULL until the listener's host has answered */
	union ip local, remote;
	uint64_t timeout_ms;
	bool connected, closed, cut, ended_in_order;
	int error; /* what a read returns after all the bytes that have arrived */

	uint8_t inbox[1024];
	size_t sent, arrived, read; /* offsets into the inbox */
	struct timer handshake, delivery, keepalive;
};

static struct listener *listeners[MAX_HOSTS];
static struct list streams;

void sockets_reset(void)
{
	memset(listeners, 0, sizeof listeners);
	list_init(&streams);
}

/* ---- What the network does ---- */

static void end_with(struct stream *stream, int error)
{
	if (!stream->error)
		stream->error = error;
	descriptor_signal(&stream->descriptor);
}

static void deliver_soon(struct stream *to);

static void on_delivery(struct timer *event)
{
	struct stream *to = container_of(event, struct stream, delivery);
	if (to->cut)
		return;
	if (to->arrived == to->sent) {
		/* A close that leaves bytes unread is a reset. */
		to->ended_in_order = to->other->read == to->other->arrived;
		end_with(to, -ECONNRESET);
		return;
	}
	to->arrived = rng_percent(85) ? to->sent : rng_between(to->arrived + 1, to->sent);
	descriptor_signal(&to->descriptor);
	if (to->arrived < to->sent || to->other->closed)
		deliver_soon(to);
}

static void deliver_soon(struct stream *to)
{
	if (!timer_running(&to->delivery))
		schedule_work(&to->delivery, choose_arrival(), on_delivery);
}

static void hang_up(struct stream *stream)
{
	stream->closed = true;
	schedule_timer(&stream->keepalive, NEVER, NULL);
	if (stream->other)
		deliver_soon(stream->other);
}

static struct stream *new_stream(union ip local, union ip remote, uint64_t timeout_ms)
{
	struct stream *stream = arena_new(sizeof *stream);
	stream->local = local;
	stream->remote = remote;
	stream->timeout_ms = timeout_ms;
	list_append(&streams, &stream->in_all);
	return stream;
}

static void on_dial_answered(struct timer *event)
{
	struct stream *stream = container_of(event, struct stream, handshake);
	if (stream->cut)
		return;
	stream->connected = stream->other != NULL;
	if (stream->connected)
		descriptor_signal(&stream->descriptor);
	else
		end_with(stream, -ECONNREFUSED);
}

static void on_dial_arrived(struct timer *event)
{
	struct stream *stream = container_of(event, struct stream, handshake);
	struct listener *listener = listeners[host_at(&stream->remote)];
	if (listener && !stream->closed && !stream->cut) {
		struct stream *other =
			new_stream(stream->remote, stream->local, stream->timeout_ms);
		other->connected = true;
		other->other = stream;
		stream->other = other;
		list_append(&listener->backlog, &other->in_backlog);
		descriptor_signal(&listener->descriptor);
	}
	schedule_work(event, choose_arrival(), on_dial_answered);
}

static void on_keepalive(struct timer *event)
{
	end_with(container_of(event, struct stream, keepalive), -ETIMEDOUT);
}

void sockets_cut(unsigned host, unsigned other_host, unsigned percent)
{
	list_each (node, &streams) {
		struct stream *stream = container_of(node, struct stream, in_all);
		unsigned from = host_at(&stream->local), to = host_at(&stream->remote);
		bool between =
			(from == host && to == other_host) || (to == host && from == other_host);
		if (!between || stream->cut || stream->closed)
			continue;
		stream->cut = true;
		schedule_timer(&stream->keepalive, clock_now() + stream->timeout_ms * MILLISECOND,
			       on_keepalive);
		if (rng_percent(percent))
			end_with(stream, -ECONNRESET);
	}
}

static bool has_received_welcome(const struct stream *stream, struct handshake *message)
{
	for (size_t at = 0; at < stream->read;) {
		int size = handshake_decode(stream->inbox + at, stream->read - at, message);
		if (size <= 0)
			return false;
		if (message->type == HANDSHAKE_WELCOME)
			return true;
		at += (size_t)size;
	}
	return false;
}

struct handshake_outcome sockets_find_handshake(uint64_t peer)
{
	for (struct list *node = streams.prev; node != &streams; node = node->prev) {
		const struct stream *stream = container_of(node, struct stream, in_all);
		struct handshake message;
		if (host_at(&stream->local) == running->host &&
		    has_received_welcome(stream, &message) && message.welcome.peer == peer)
			return (struct handshake_outcome){
				port_at(&stream->remote),
				provider_of_offer(&message.welcome.chosen)};
	}
	report_failure("host %u requests a link for a peer that no welcome has named",
		       running->host);
}

/* ---- As fds ---- */

static short stream_events(const struct descriptor *descriptor)
{
	const struct stream *stream = container_of(descriptor, const struct stream, descriptor);
	if (stream->error)
		return POLLIN | POLLOUT | POLLHUP;
	return (short)((stream->connected ? POLLOUT : 0) |
		       (stream->read < stream->arrived ? POLLIN : 0));
}

static void release_stream(struct descriptor *descriptor)
{
	hang_up(container_of(descriptor, struct stream, descriptor));
}

static short listener_events(const struct descriptor *descriptor)
{
	const struct listener *listener =
		container_of(descriptor, const struct listener, descriptor);
	return list_empty(&listener->backlog) ? 0 : POLLIN;
}

static void release_listener(struct descriptor *descriptor)
{
	list_each (node, &container_of(descriptor, struct listener, descriptor)->backlog)
		hang_up(container_of(node, struct stream, in_backlog));
	listeners[descriptor->owner->host] = NULL;
}

static const struct descriptor_type stream_type = {stream_events, release_stream};
static const struct descriptor_type listener_type = {listener_events, release_listener};

static struct stream *find_stream(int fd)
{
	struct descriptor *descriptor = descriptor_find(fd);
	CHECK(descriptor->type == &stream_type, "fd %d is no connection", fd);
	return container_of(descriptor, struct stream, descriptor);
}

/* ---- What the library calls ---- */

int socket_listen(union ip *at, bool reuse_port)
{
	(void)reuse_port;
	if (listeners[host_at(at)])
		return -EADDRINUSE;
	struct listener *listener = arena_new(sizeof *listener);
	list_init(&listener->backlog);
	listeners[host_at(at)] = listener;
	return descriptor_open(&listener->descriptor, &listener_type);
}

int socket_listen_epoll(int listener)
{
	return listener;
}

void socket_close_listen_epoll(int epoll)
{
	(void)epoll;
}

int socket_accept(int listener, uint64_t timeout_ms)
{
	struct list *backlog =
		&container_of(descriptor_find(listener), struct listener, descriptor)->backlog;
	if (list_empty(backlog))
		return -EAGAIN;
	if (process_is_denied("fd"))
		return -EMFILE;
	struct stream *stream = container_of(list_pop(backlog), struct stream, in_backlog);
	stream->timeout_ms = timeout_ms;
	return descriptor_open(&stream->descriptor, &stream_type);
}

int socket_connect(const union ip *to, uint64_t timeout_ms)
{
	if (process_is_denied("fd"))
		return -EMFILE;
	struct stream *stream =
		new_stream(host_address(running->host, port_at(to)), *to, timeout_ms);
	schedule_work(&stream->handshake, choose_arrival(), on_dial_arrived);
	return descriptor_open(&stream->descriptor, &stream_type);
}

int socket_connected(int fd)
{
	return find_stream(fd)->error;
}

int socket_addresses(int fd, union ip *local, union ip *remote)
{
	struct stream *stream = find_stream(fd);
	*local = stream->local;
	*remote = stream->remote;
	return stream->error && rng_percent(50) ? -ECONNRESET : 0;
}

int socket_send(int fd, const void *bytes, size_t len)
{
	struct stream *stream = find_stream(fd), *to = stream->other;
	if (stream->error)
		return stream->error;
	CHECK(stream->connected, "fd %d sends before it is connected", fd);
	CHECK(to->sent + len <= sizeof to->inbox, "fd %d carries more than a handshake", fd);
	memcpy(to->inbox + to->sent, bytes, len);
	to->sent += len;
	deliver_soon(to);
	return 0;
}

int socket_receive(int fd, void *bytes, size_t size)
{
	struct stream *stream = find_stream(fd);
	size_t len = min_u64(size, stream->arrived - stream->read);
	if (len == 0 && stream->ended_in_order)
		return 0;
	if (len == 0)
		return stream->error ? stream->error : -EAGAIN;
	memcpy(bytes, stream->inbox + stream->read, len);
	stream->read += len;
	return (int)len;
}

void socket_close(int fd)
{
	descriptor_close(descriptor_find(fd));
}
