/* The datagrams of a connectionless endpoint, which a rail's links share. See docs/wire.md. */
#ifndef FABRT_WIRE_DATAGRAM_H
#define FABRT_WIRE_DATAGRAM_H

#include "wire/handshake.h"

enum datagram_type {
	DATAGRAM_REQUEST = 1, /* uses `from` and `name`; the data is a link token */
	DATAGRAM_ACCEPT,      /* uses `to` and `from`; the data is a link token */
	DATAGRAM_FRAME, /* uses `to`; the data is part of a frame, with `from` bytes to come */
	DATAGRAM_EMPTY, /* rings the doorbell; with `to`, says that the link has broken */
};

enum {
	DATAGRAM_PREFIX_SIZE = 24
};

struct datagram {
	enum datagram_type type;
	uint32_t number;   /* counts the link's DATAGRAM_FRAMEs, from 0 */
	uint64_t to, from; /* the receiver's and the sender's random ids for the link */
	const uint8_t *name;
	uint8_t name_len;
	const uint8_t *data;
	size_t len;
};

/* Returns the encoded size. */
size_t datagram_encode(uint8_t *to, const struct datagram *datagram);
bool datagram_decode(const uint8_t *bytes, size_t size, struct datagram *datagram);

#endif
