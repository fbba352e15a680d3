/* Cryptographically secure random bytes, buffered to avoid a system call for each use. */
#ifndef FABRT_RUNTIME_ENTROPY_H
#define FABRT_RUNTIME_ENTROPY_H

#include <stddef.h>

struct entropy {
	unsigned char pool[1024];
	size_t left;
};

int entropy_init(struct entropy *entropy);
/* @size must not exceed the size of the pool. */
void entropy_take(struct entropy *entropy, void *to, size_t size);

#endif
