/* A service that gives each client a buffer in the server's memory, until the client
 * disconnects. */
#ifndef RMA_PROTOCOL_H
#define RMA_PROTOCOL_H

#include <stddef.h>
#include <stdint.h>

#define BUFFER_BYTES ((size_t)16 << 20)

/* Methods. No request has any data. */
enum {
	BUFFER_GET_KEY = 1, /* The reply is the buffer's fabrt_key_t, for reads and writes. */
	BUFFER_CHECKSUM,    /* The reply is the buffer's checksum, little-endian. */
};

/* Reply codes. */
enum {
	BUFFER_OK,
	BUFFER_UNAVAILABLE,
};

/* FNV-1a. */
static inline uint64_t buffer_checksum(const unsigned char *bytes)
{
	uint64_t sum = 0xcbf29ce484222325;

	for (size_t i = 0; i < BUFFER_BYTES; i++)
		sum = (sum ^ bytes[i]) * 0x100000001b3;
	return sum;
}

#endif
