#include "runtime/entropy.h"

#include <sodium.h>
#include <string.h>

#include "runtime/error.h"

int entropy_init(struct entropy *entropy)
{
	entropy->left = 0;
	return sodium_init() < 0 ? fail(-EIO, "cannot start libsodium") : 0;
}

void entropy_take(struct entropy *entropy, void *to, size_t size)
{
	if (entropy->left < size) {
		randombytes_buf(entropy->pool, sizeof entropy->pool);
		entropy->left = sizeof entropy->pool;
	}
	entropy->left -= size;
	memcpy(to, entropy->pool + entropy->left, size);
}
