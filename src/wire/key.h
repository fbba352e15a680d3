/* The format of fabrt_key_t. */
#ifndef FABRT_WIRE_KEY_H
#define FABRT_WIRE_KEY_H

#include <fabrt/memory.h>
#include <stdbool.h>
#include <string.h>

enum {
	KEY_SECRET_SIZE = 16,
	KEY_MAPPABLE = 1 << 1, /* a bit of the secret's first byte */
};

/* The contents of a key. Only the owner knows the length and rights, so a holder cannot alter them.
 * The secret is random, so no other runtime accepts the key, even after a restart. */
struct key {
	uint64_t mem;
	uint8_t secret[KEY_SECRET_SIZE];
};

/* The flag is a bit of the secret, so changing it invalidates the key. */
static inline bool key_is_for_device(const struct key *key)
{
	return key->secret[0] & 1;
}

static inline void key_set_for_device(struct key *key, bool for_device)
{
	key->secret[0] = (uint8_t)((key->secret[0] & ~1) | for_device);
}

/* Whether the owner lets a peer on its host map the memory. The bit is random in the keys of a
 * runtime that cannot share memory. */
static inline bool key_is_mappable(const struct key *key)
{
	return key->secret[0] & KEY_MAPPABLE;
}

static inline void key_set_mappable(struct key *key, bool is_mappable)
{
	key->secret[0] =
		(uint8_t)((key->secret[0] & ~KEY_MAPPABLE) | (is_mappable ? KEY_MAPPABLE : 0));
}

/* Like key_is_mappable, for bytes that may be no key. */
static inline bool key_bytes_are_mappable(const fabrt_key_t *bytes)
{
	return bytes->bytes[sizeof bytes->bytes - KEY_SECRET_SIZE] & KEY_MAPPABLE;
}

/* For a holder of both keys. An owner uses key_secrets_match. */
static inline bool keys_are_same(const struct key *a, const struct key *b)
{
	return memcmp(a, b, sizeof *a) == 0;
}

void key_encode(fabrt_key_t *bytes, const struct key *key);
/* Returns -EACCES if the bytes are not a key. */
int key_decode(const fabrt_key_t *bytes, struct key *key);
/* Compares in constant time. */
bool key_secrets_match(const struct key *a, const struct key *b);

#endif
