#include "stream.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>

enum {
	MAGIC = 0x74637273,
};

_Static_assert(offsetof(struct packet, payload) ==
		       offsetof(struct packet, header) + sizeof(struct header),
	       "a packet leaves in one piece");

struct packet *packet_new(struct header header)
{
	struct packet *packet = allocate(sizeof *packet + header.payload_size);
	packet->header = header;
	packet->header.magic = MAGIC;
	return packet;
}

struct packet *packet_of(struct list *node)
{
	return node ? container_of(node, struct packet, node) : NULL;
}

void packets_free(struct list *packets)
{
	for (struct packet *packet; (packet = packet_of(list_pop(packets)));)
		free(packet);
}

void stream_open(struct stream *stream, struct poller *poller, int fd,
		 void (*serve)(struct watch *))
{
	*stream = (struct stream){0};
	list_init(&stream->outbox);
	watch_start(&stream->watch, poller, fd, serve);
}

void stream_close(struct stream *stream)
{
	packets_free(&stream->outbox);
	free(stream->arriving);
	watch_close(&stream->watch);
}

int stream_release(struct stream *stream)
{
	return watch_stop(&stream->watch);
}

/* On a broken socket the packet is dropped. A read reports the end, after all earlier data. */
static bool send_rest(struct stream *stream, const struct packet *packet)
{
	const char *bytes = (const char *)packet + offsetof(struct packet, header);
	size_t left = sizeof packet->header + packet->header.payload_size - stream->sent;
	ssize_t count = send(stream->watch.fd, bytes + stream->sent, left, MSG_NOSIGNAL);
	if (count < 0 && errno == EAGAIN)
		return false;
	bool finished = count < 0 || (size_t)count == left;
	stream->sent = finished ? 0 : stream->sent + (size_t)count;
	return finished;
}

bool stream_flush(struct stream *stream)
{
	struct packet *packet;
	while ((packet = packet_of(list_first(&stream->outbox))) && send_rest(stream, packet))
		free(packet_of(list_pop(&stream->outbox)));
	if (!stream->ended)
		watch_want(&stream->watch, packet ? EPOLLIN | EPOLLOUT : EPOLLIN);
	return !packet;
}

bool stream_send(struct stream *stream, struct packet *packet)
{
	list_append(&stream->outbox, &packet->node);
	return stream_flush(stream);
}

static void end(struct stream *stream)
{
	stream->ended = true;
	watch_want(&stream->watch, 0);
}

static bool receive_rest(struct stream *stream, void *to, size_t size)
{
	while (stream->received < size) {
		ssize_t count = recv(stream->watch.fd, (char *)to + stream->received,
				     size - stream->received, 0);
		if (count <= 0) {
			stream->watch.ready = false;
			if (count == 0 || errno != EAGAIN)
				end(stream);
			return false;
		}
		stream->received += (size_t)count;
	}
	stream->received = 0;
	return true;
}

static bool receive_header(struct stream *stream)
{
	if (!receive_rest(stream, &stream->header, sizeof stream->header))
		return false;
	if (stream->header.magic == MAGIC)
		stream->arriving = packet_new(stream->header);
	else
		end(stream);
	return stream->arriving;
}

struct packet *stream_receive(struct stream *stream)
{
	if (stream->ended || !stream->watch.ready || (!stream->arriving && !receive_header(stream)))
		return NULL;
	struct packet *packet = stream->arriving;
	if (!receive_rest(stream, packet->payload, packet->header.payload_size))
		return NULL;
	stream->arriving = NULL;
	return packet;
}
