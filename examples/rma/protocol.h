/* A service that lends each client some of its memory, until that client goes away. */
#ifndef RMA_PROTOCOL_H
#define RMA_PROTOCOL_H

#include <stddef.h>
#include <stdint.h>

#define LOAN_BYTES ((size_t)16 << 20)

/* Methods. No request has any data. */
enum {
	LOAN_BORROW = 1, /* The reply is the fabrt_key_t of LOAN_BYTES to read and write. */
	LOAN_CHECKSUM, /* The reply is the checksum of what the server sees there, little-endian. */
};

/* Reply codes. */
enum {
	LOAN_OK,
	LOAN_UNAVAILABLE,
};

/* FNV-1a. */
static inline uint64_t loan_checksum(const unsigned char *bytes)
{
	uint64_t sum = 0xcbf29ce484222325;

	for (size_t i = 0; i < LOAN_BYTES; i++)
		sum = (sum ^ bytes[i]) * 0x100000001b3;
	return sum;
}

#endif
