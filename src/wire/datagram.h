/* What travels on a connectionless endpoint, which all links of a rail share. docs/wire.md has the
 * layout. */
#ifndef FABRT_WIRE_DATAGRAM_H
#define FABRT_WIRE_DATAGRAM_H

#include "wire/handshake.h"

enum datagram_type {
	DATAGRAM_REQUEST = 1, /* from, name; the data is a token */
	DATAGRAM_ACCEPT,      /* to, from; likewise */
	DATAGRAM_FRAME, /* to; the data is a frame, or part of one: from is how much is left */
	DATAGRAM_EMPTY, /* it rings the doorbell; with a to, that link has broken there */
};

enum {
	DATAGRAM_PREFIX_SIZE = 24
};

struct datagram {
	enum datagram_type type;
	uint32_t number;   /* of those with a frame, on its link, from 0 */
	uint64_t to, from; /* the random numbers by which each side knows the link */
	const uint8_t *name;
	uint8_t name_len;
	const uint8_t *data;
	size_t len;
};

/* Returns the size. */
size_t datagram_encode(uint8_t *to, const struct datagram *datagram);
bool datagram_decode(const uint8_t *bytes, size_t size, struct datagram *datagram);

#endif
