/* The format of fabrt_key_t. */
#ifndef FABRT_WIRE_KEY_H
#define FABRT_WIRE_KEY_H

#include <fabrt/memory.h>
#include <stdbool.h>

enum {
	KEY_SECRET_SIZE = 16
};

/* All that a key says. Its owner alone knows the length and rights, so a holder cannot alter them;
 * and the secret is random, so no other runtime, or later life of this one, honours it. */
struct key {
	uint64_t mem;
	uint8_t secret[KEY_SECRET_SIZE];
};

/* One bit of the secret says so, where it cannot be changed unnoticed. */
static inline bool key_is_for_device(const struct key *key)
{
	return key->secret[0] & 1;
}

static inline void key_set_for_device(struct key *key, bool for_device)
{
	key->secret[0] = (uint8_t)((key->secret[0] & ~1) | for_device);
}

void key_encode(fabrt_key_t *bytes, const struct key *key);
/* -EACCES if the bytes are no key. */
int key_decode(const fabrt_key_t *bytes, struct key *key);
/* Takes the same time wherever they differ. */
bool key_secrets_match(const struct key *a, const struct key *b);

#endif
