/* A thread-safe map from keys to values, with a limit on its size in bytes. It does not use
 * fabrt. */
#ifndef RPC_STORE_H
#define RPC_STORE_H

#include <stdbool.h>
#include <stddef.h>

struct store;

/* The value is only valid during the callback. The callback must not use the store. */
typedef void (*store_reader_fn)(const void *arg, const void *value, size_t len);

/* Returns NULL if there is no memory. */
struct store *store_new(size_t capacity);

/* Copies the key and value. Returns false, and changes nothing, if they do not fit. */
bool store_put(struct store *store, const char *key, const void *value, size_t len);

/* If the key exists, passes its value to @p reader and returns true. */
bool store_get(struct store *store, const char *key, store_reader_fn reader, const void *arg);

/* Returns whether the key was there. */
bool store_delete(struct store *store, const char *key);

void store_free(struct store *store);

#endif
