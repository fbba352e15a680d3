/* Little-endian fields at any alignment. */
#ifndef FABRT_WIRE_BYTES_H
#define FABRT_WIRE_BYTES_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define DEFINE_FIELD(bits)                                                                         \
	static inline uint##bits##_t get_u##bits(const uint8_t *at)                                \
	{                                                                                          \
		uint##bits##_t value;                                                              \
		memcpy(&value, at, sizeof value);                                                  \
		return le##bits##toh(value);                                                       \
	}                                                                                          \
	static inline void put_u##bits(uint8_t *at, uint##bits##_t value)                          \
	{                                                                                          \
		value = htole##bits(value);                                                        \
		memcpy(at, &value, sizeof value);                                                  \
	}

DEFINE_FIELD(16)
DEFINE_FIELD(32)
DEFINE_FIELD(64)

/* Like memcpy, but inline for 8 to 16 bytes, where the call would cost more than the copy. */
static inline void copy_bytes(void *to, const void *from, size_t len)
{
	if (len < 8 || len > 16) {
		memcpy(to, from, len);
		return;
	}
	memcpy(to, from, 8);
	memcpy((uint8_t *)to + len - 8, (const uint8_t *)from + len - 8, 8);
}

#endif
