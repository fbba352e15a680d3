#include "store.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct item {
	const char *key;
	size_t value_len;
	size_t footprint;
	char bytes[]; /* The value, then the key. */
};

static int by_key(const void *a, const void *b)
{
	return strcmp(((const struct item *)a)->key, ((const struct item *)b)->key);
}

static struct item *find(const struct store *store, const char *key)
{
	struct item **place = tfind(&(struct item){.key = key}, &store->tree, by_key);

	return place ? *place : NULL;
}

static void discard(struct store *store, struct item *item)
{
	store->room += item->footprint;
	free(item);
}

bool store_put(struct store *store, const char *key, const void *value, size_t len)
{
	size_t key_size = strlen(key) + 1;
	size_t footprint = sizeof(struct item) + len + key_size;
	struct item *item = footprint <= store->room ? malloc(footprint) : NULL;

	if (!item)
		return false;
	*item = (struct item){
		.key = item->bytes + len,
		.value_len = len,
		.footprint = footprint,
	};
	memcpy(item->bytes, value, len);
	memcpy(item->bytes + len, key, key_size);

	struct item **place = tsearch(item, &store->tree, by_key);
	if (!place) {
		free(item);
		return false;
	}
	if (*place != item)
		discard(store, *place);
	*place = item;
	store->room -= footprint;
	return true;
}

const void *store_get(const struct store *store, const char *key, size_t *len)
{
	const struct item *item = find(store, key);

	*len = item ? item->value_len : 0;
	return item ? item->bytes : NULL;
}

bool store_delete(struct store *store, const char *key)
{
	struct item *item = find(store, key);

	if (!item)
		return false;
	tdelete(item, &store->tree, by_key);
	discard(store, item);
	return true;
}

void store_free(struct store *store)
{
	tdestroy(store->tree, free);
}
