/* Packets over a socket. A packet is a copy, so nothing here refers to a client's memory. */
#pragma once

#include "poller.h"

enum kind {
	KIND_SEND,
	KIND_WRITE,
	KIND_READ,
	TRANSMIT_KINDS,
	KIND_RECEIVE = TRANSMIT_KINDS, /* a post, never a packet */
	KIND_REPLY,
	KIND_CONNECT,
	KIND_ACCEPT,
	KIND_REJECT,
};

enum fault {
	FAULT_NONE,
	FAULT_NO_EFFECT,
	FAULT_AFTER_EFFECT,
};

/* The address of a connectionless endpoint. The serial distinguishes it from an earlier endpoint on
 * the same port. */
struct address {
	uint32_t host;
	uint16_t port;
	uint16_t serial;
};

/* The initiator decides a request's timing and whether it fails, and the target carries that out.
 * So a request that has been sent needs nothing more from the process that posted it. */
struct header {
	uint32_t magic;
	uint8_t kind;
	uint8_t fault;
	uint8_t follows; /* a bit for each kind that it must not overtake */
	uint8_t may_linger;
	uint64_t payload_size;
	uint64_t id;
	int64_t error;
	uint64_t key, remote, len;
	uint64_t due, deadline;
	uint64_t replies_seen;
	struct address from, to;
	uint64_t vni;
};

struct packet {
	struct list node;
	uint64_t reply_number; /* of a write that has been answered, but has not landed */
	struct header header;
	uint8_t payload[];
};

struct stream {
	struct watch watch;
	struct list outbox;
	size_t sent; /* bytes of the outbox's first packet */
	struct header header;
	struct packet *arriving;
	size_t received;
	bool ended;
};

struct packet *packet_new(struct header header);
struct packet *packet_of(struct list *node);
void packets_free(struct list *packets);

void stream_open(struct stream *stream, struct poller *poller, int fd,
		 void (*serve)(struct watch *));
void stream_close(struct stream *stream);
/* Closes an idle stream, and returns its socket, which stays open. */
int stream_release(struct stream *stream);

/* stream_send takes ownership of the packet. Both return whether the outbox is now empty. */
bool stream_send(struct stream *stream, struct packet *packet);
bool stream_flush(struct stream *stream);
/* Returns a packet that the caller frees, or NULL if no whole packet has arrived. */
struct packet *stream_receive(struct stream *stream);
