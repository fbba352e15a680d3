#include "store.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
	/* Far more shards than threads, so that threads seldom contend for a lock. */
	SHARDS = 1021,
};

struct item {
	const char *key;
	size_t value_len;
	size_t footprint;
	char bytes[]; /* The value, then the key. */
};

struct shard {
	pthread_mutex_t lock;
	void *tree;
};

struct store {
	atomic_size_t free_bytes;
	struct shard shards[SHARDS];
};

struct store *store_new(size_t capacity)
{
	struct store *store = calloc(1, sizeof *store);

	if (!store)
		return NULL;
	atomic_init(&store->free_bytes, capacity);
	for (size_t i = 0; i < SHARDS; i++)
		pthread_mutex_init(&store->shards[i].lock, NULL);
	return store;
}

static struct shard *lock_shard(struct store *store, const char *key)
{
	size_t hash = 0;

	for (; *key; key++)
		hash = hash * 31 + (unsigned char)*key;
	struct shard *shard = &store->shards[hash % SHARDS];
	pthread_mutex_lock(&shard->lock);
	return shard;
}

static int by_key(const void *a, const void *b)
{
	return strcmp(((const struct item *)a)->key, ((const struct item *)b)->key);
}

static struct item *find(const struct shard *shard, const char *key)
{
	struct item **place = tfind(&(struct item){.key = key}, &shard->tree, by_key);

	return place ? *place : NULL;
}

static bool reserve_bytes(struct store *store, size_t bytes)
{
	size_t free_bytes = atomic_load(&store->free_bytes);

	while (free_bytes >= bytes)
		if (atomic_compare_exchange_weak(&store->free_bytes, &free_bytes,
						 free_bytes - bytes))
			return true;
	return false;
}

static struct item *new_item(struct store *store, const char *key, const void *value, size_t len)
{
	size_t key_size = strlen(key) + 1;
	size_t footprint = sizeof(struct item) + len + key_size;
	struct item *item = malloc(footprint);

	if (!item || !reserve_bytes(store, footprint)) {
		free(item);
		return NULL;
	}
	*item = (struct item){.key = item->bytes + len, .value_len = len, .footprint = footprint};
	memcpy(item->bytes, value, len);
	memcpy(item->bytes + len, key, key_size);
	return item;
}

static void discard(struct store *store, struct item *item)
{
	atomic_fetch_add(&store->free_bytes, item->footprint);
	free(item);
}

bool store_put(struct store *store, const char *key, const void *value, size_t len)
{
	struct item *item = new_item(store, key, value, len);

	if (!item)
		return false;
	struct shard *shard = lock_shard(store, key);
	struct item **place = tsearch(item, &shard->tree, by_key);
	if (!place) {
		discard(store, item);
	} else if (*place != item) {
		discard(store, *place);
		*place = item;
	}
	pthread_mutex_unlock(&shard->lock);
	return place != NULL;
}

bool store_get(struct store *store, const char *key, store_reader_fn reader, const void *arg)
{
	struct shard *shard = lock_shard(store, key);
	const struct item *item = find(shard, key);
	bool found = item != NULL;

	if (found)
		reader(arg, item->bytes, item->value_len);
	pthread_mutex_unlock(&shard->lock);
	return found;
}

bool store_delete(struct store *store, const char *key)
{
	struct shard *shard = lock_shard(store, key);
	struct item *item = find(shard, key);
	bool found = item != NULL;

	if (found) {
		tdelete(item, &shard->tree, by_key);
		discard(store, item);
	}
	pthread_mutex_unlock(&shard->lock);
	return found;
}

void store_free(struct store *store)
{
	for (size_t i = 0; i < SHARDS; i++) {
		tdestroy(store->shards[i].tree, free);
		pthread_mutex_destroy(&store->shards[i].lock);
	}
	free(store);
}
