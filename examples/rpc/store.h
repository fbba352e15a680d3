/* The service's data: values by key, up to a number of bytes. Any thread may use it at any time.
 * Knows nothing of fabrt. */
#ifndef RPC_STORE_H
#define RPC_STORE_H

#include <stdbool.h>
#include <stddef.h>

struct store;

/* The value is valid during the call, which must not use the store. */
typedef void (*store_reader_fn)(const void *arg, const void *value, size_t len);

/* Returns NULL if there is no memory. */
struct store *store_new(size_t capacity);

/* Copies the key and value. Returns false, and changes nothing, if they do not fit. */
bool store_put(struct store *store, const char *key, const void *value, size_t len);

/* Shows the value to @p reader, if the key is there. Returns whether it is. */
bool store_get(struct store *store, const char *key, store_reader_fn reader, const void *arg);

/* Returns whether the key was there. */
bool store_delete(struct store *store, const char *key);

void store_free(struct store *store);

#endif
