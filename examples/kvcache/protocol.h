/* A prefill process moves a request's KV cache into the pool of a decode process:
 *
 *     prefill                                decode
 *     calls KV_TRANSFER               ->     allocates pages, once enough are free
 *                                     <-     sends KV_ASSIGN: those pages, and a key
 *     writes a layer, with a notify   ->     gets the notification, and checks the layer
 *     ... each further layer
 *                                     <-     revokes the key, checks all layers, and replies
 *
 * To cancel a request, at any point, prefill cancels the call. */
#ifndef KVCACHE_PROTOCOL_H
#define KVCACHE_PROTOCOL_H

#include <fabrt/fabrt.h>

#define KV_MAX_LAYERS 256
#define KV_MAX_PAGES (1 << 20)
#define KV_MAX_PAGE_SIZE (1 << 20)

/* Methods. Numbers are little-endian. */
enum {
	KV_DESCRIBE = 0x200, /* No data. The reply is the struct shape of decode's pool. */
	KV_TRANSFER,	     /* A struct transfer_request. The reply is empty. */
	KV_ASSIGN,	     /* A struct assignment. */
};

/* A pool is an array of layers, and each layer is an array of pages. */
struct shape {
	uint32_t layers;
	uint32_t pages;
	uint32_t page_size;
};

struct transfer_request {
	uint64_t prompt; /* The seed from which the cache's bytes are computed. */
	uint32_t id;	 /* Unique on its connection. */
	uint32_t page_count;
};

struct assignment {
	fabrt_key_t key; /* Of the whole pool. */
	uint32_t id;
	uint32_t pages[]; /* Page indices, which apply to every layer. */
};

static inline uint64_t layer_notification(uint32_t id, uint32_t layer)
{
	return (uint64_t)id << 32 | layer;
}

static inline uint32_t notification_id(uint64_t notification)
{
	return (uint32_t)(notification >> 32);
}

static inline uint32_t notification_layer(uint64_t notification)
{
	return (uint32_t)notification;
}

#endif
