#include "wire/key.h"

#include <sodium.h>

#include "runtime/error.h"
#include "wire/bytes.h"

enum {
	MEM_AT = 24,
	SECRET_AT = 32
};

/* A tag and the format's version; the rest is reserved. */
static const uint8_t prefix[MEM_AT] = {'f', 'k', 'e', 'y', 1};

void key_encode(fabrt_key_t *bytes, const struct key *key)
{
	memcpy(bytes->bytes, prefix, sizeof prefix);
	put_u64(bytes->bytes + MEM_AT, key->mem);
	memcpy(bytes->bytes + SECRET_AT, key->secret, sizeof key->secret);
}

int key_decode(const fabrt_key_t *bytes, struct key *key)
{
	key->mem = get_u64(bytes->bytes + MEM_AT);
	memcpy(key->secret, bytes->bytes + SECRET_AT, sizeof key->secret);
	if (memcmp(bytes->bytes, prefix, sizeof prefix) != 0)
		return fail(-EACCES,
			    "the key does not come from fabrt_key, or is of a later format");
	return 0;
}

bool key_secrets_match(const struct key *a, const struct key *b)
{
	return crypto_verify_16(a->secret, b->secret) == 0;
}
