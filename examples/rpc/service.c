#include "service.h"

#include "../support.h"
#include "protocol.h"

#include <err.h>
#include <string.h>

/* One client's trouble must not end the service, so this does not use check(). */
static void reply(const fabrt_message_t *call, uint32_t code, const void *data, size_t len)
{
	/* A send is handled like a call, but has nobody waiting for the answer. */
	if (call->request.id && fabrt_reply(call->rt, call->request, code, data, len) < 0) {
		warnx("dropping a client: %s", fabrt_error());
		fabrt_disconnect(call->rt, call->peer);
	}
}

/* Returns the request's key, or answers that it has none. */
static const char *key_of(const fabrt_message_t *call)
{
	if (call->len > 0 && memchr(call->data, '\0', call->len))
		return call->data;
	reply(call, KV_MALFORMED, NULL, 0);
	return NULL;
}

static void on_put(void *store, const fabrt_message_t *call)
{
	const char *key = key_of(call);

	if (!key)
		return;
	size_t key_size = strlen(key) + 1;
	bool stored = store_put(store, key, key + key_size, call->len - key_size);
	reply(call, stored ? KV_OK : KV_FULL, NULL, 0);
}

static void reply_with_value(const void *call, const void *value, size_t len)
{
	reply(call, KV_OK, value, len);
}

static void on_get(void *store, const fabrt_message_t *call)
{
	const char *key = key_of(call);

	if (key && !store_get(store, key, reply_with_value, call))
		reply(call, KV_NOT_FOUND, NULL, 0);
}

static void on_delete(void *store, const fabrt_message_t *call)
{
	const char *key = key_of(call);

	if (key)
		reply(call, store_delete(store, key) ? KV_OK : KV_NOT_FOUND, NULL, 0);
}

void service_start(fabrt_t *rt, struct store *store)
{
	check(fabrt_serve(rt, KV_PUT, on_put, store));
	check(fabrt_serve(rt, KV_GET, on_get, store));
	check(fabrt_serve(rt, KV_DELETE, on_delete, store));
}
