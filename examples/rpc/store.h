/* The service's data: values by key, up to a number of bytes. Knows nothing of fabrt. */
#ifndef RPC_STORE_H
#define RPC_STORE_H

#include <stdbool.h>
#include <stddef.h>

/* Starts as {.room = capacity}. */
struct store {
	void *tree;
	size_t room;
};

/* Copies the key and value. Returns false, and changes nothing, if they do not fit. */
bool store_put(struct store *store, const char *key, const void *value, size_t len);

/* Returns the value, valid until the store changes, or NULL. */
const void *store_get(const struct store *store, const char *key, size_t *len);

/* Returns whether the key was there. */
bool store_delete(struct store *store, const char *key);

void store_free(struct store *store);

#endif
