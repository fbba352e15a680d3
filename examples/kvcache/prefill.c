/* Computes KV caches, and writes each layer into a decode process while it computes the next.
 *
 *     FABRT_SECRET=... kvcache-prefill server:7403 --requests 2 --cancel-after 3 */
#include "../arguments.h"
#include "../support.h"
#include "../waiting.h"
#include "pool.h"

#include <endian.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

struct request {
	uint32_t id;
	uint64_t prompt;
	struct future call;
	bool has_pages;
	fabrt_key_t key;
	uint32_t remote_pages[KV_MAX_PAGES];
};

struct prefill {
	fabrt_t *rt;
	fabrt_peer_t decode;
	struct shape remote_shape;
	struct pool pool;
	fabrt_mem_t mem;
	struct cache cache;
	struct request current, cancelled;
	struct future writes[KV_MAX_LAYERS];
	uint64_t pages, requests, cancel_after, cuda, step;
};

static void on_assignment(void *arg, const fabrt_message_t *message)
{
	struct prefill *prefill = arg;
	struct request *request = &prefill->current;
	const struct assignment *assignment = message->data;

	if (message->len != sizeof *assignment + prefill->pages * sizeof *assignment->pages ||
	    le32toh(assignment->id) != request->id)
		errx(EXIT_FAILURE, "the server has assigned pages that were not asked for");
	request->key = assignment->key;
	for (size_t i = 0; i < prefill->pages; i++)
		request->remote_pages[i] = le32toh(assignment->pages[i]);
	request->has_pages = true;
}

static void ask_for_pages(struct prefill *prefill)
{
	struct request *request = &prefill->current;

	if (getrandom(&request->prompt, sizeof request->prompt, 0) < 0)
		err(EXIT_FAILURE, "cannot make up a prompt");
	prefill->cache.prompt = request->prompt;
	request->id++;
	request->has_pages = false;
	struct transfer_request asked = {
		.prompt = htole64(request->prompt),
		.id = htole32(request->id),
		.page_count = htole32(prefill->cache.page_count),
	};
	submitted(fabrt_call(prefill->rt, prefill->decode, KV_TRANSFER, &asked, sizeof asked,
			     reply_into(&request->call, NULL, 0)));
	while (!request->has_pages && !request->call.ended)
		check(fabrt_step(prefill->rt, -1));
	if (request->call.ended)
		await(prefill->rt, &request->call);
}

/* Writes all of a layer's pages in one operation. Decode gets one event, after the last page. */
static void write_layer(struct prefill *prefill, const struct request *request, uint32_t layer,
			struct future *written)
{
	fabrt_pages_t pages = {
		.mem = prefill->mem,
		.addr = prefill->pool.memory + layer_offset(prefill->pool.shape, layer),
		.local = prefill->cache.pages,
		.key = &request->key,
		.offset = layer_offset(prefill->remote_shape, layer),
		.remote = request->remote_pages,
		.count = prefill->cache.page_count,
		.page_size = prefill->remote_shape.page_size,
	};
	fabrt_op_t *op = into(written);

	op->flags = FABRT_NOTIFY;
	op->notify = layer_notification(request->id, layer);
	int rc;
	/* The queue can only be full while the previous layer is in flight. */
	while ((rc = fabrt_write_pages(prefill->rt, prefill->decode, &pages, op)) == -EAGAIN)
		check(fabrt_step(prefill->rt, -1));
	submitted(rc);
}

static void await_layer(struct prefill *prefill, uint32_t layer)
{
	/* Decode has revoked the key, and its reply says why. */
	if (await_status(prefill->rt, &prefill->writes[layer]) == -EACCES)
		await(prefill->rt, &prefill->current.call);
	await(prefill->rt, &prefill->writes[layer]);
	if (prefill->step) {
		printf("request %" PRIu32 ": layer %" PRIu32 " has landed; press Enter\n",
		       prefill->current.id, layer);
		await_enter(prefill->rt);
	}
}

/* Writes the layers in [from, to). The last one is still in flight when this returns. */
static void push_layers(struct prefill *prefill, uint32_t from, uint32_t to)
{
	for (uint32_t layer = from; layer < to; layer++) {
		pool_compute_layer(&prefill->pool, &prefill->cache, layer);
		write_layer(prefill, &prefill->current, layer, &prefill->writes[layer]);
		if (layer > from)
			await_layer(prefill, layer - 1);
	}
}

static void cancel_midway(struct prefill *prefill)
{
	struct future *last_write = &prefill->writes[prefill->cancel_after - 1];

	ask_for_pages(prefill);
	push_layers(prefill, 0, (uint32_t)prefill->cancel_after);
	fabrt_cancel(prefill->rt, prefill->current.call.ticket);
	if (await_status(prefill->rt, &prefill->current.call) != -ECANCELED)
		await(prefill->rt, &prefill->current.call);
	/* The last write either arrives or is refused. In both cases, its source pages can only be
	 * reused after it has ended. */
	await_status(prefill->rt, last_write);
	prefill->cancelled = prefill->current;
	printf("request %" PRIu32 ": cancelled\n", prefill->current.id);
}

static size_t count_reused_pages(const struct prefill *prefill)
{
	static bool was_cancelled[KV_MAX_PAGES];
	size_t count = 0;

	for (size_t i = 0; i < prefill->pages; i++)
		was_cancelled[prefill->cancelled.remote_pages[i] % KV_MAX_PAGES] = true;
	for (size_t i = 0; i < prefill->pages; i++)
		count += was_cancelled[prefill->current.remote_pages[i] % KV_MAX_PAGES];
	return count;
}

/* Acts as a worker that has missed the cancel: writes with the cancelled request's key, to pages
 * where the next request's first layer has just arrived. */
static void write_late(struct prefill *prefill)
{
	struct cache stale = prefill->cache;
	struct future late;

	stale.prompt = prefill->cancelled.prompt;
	pool_compute_layer(&prefill->pool, &stale, 0);
	write_layer(prefill, &prefill->cancelled, 0, &late);
	printf("request %" PRIu32 ": reuses %zu cancelled pages; a late write to them %s\n",
	       prefill->current.id, count_reused_pages(prefill),
	       await_status(prefill->rt, &late) == -EACCES ? "was refused" : "was not refused");
}

static void transfer(struct prefill *prefill, bool with_late_write)
{
	uint32_t layers = prefill->remote_shape.layers;

	ask_for_pages(prefill);
	double start = seconds_now();
	if (with_late_write) {
		push_layers(prefill, 0, 1);
		await_layer(prefill, 0);
		write_late(prefill);
	}
	push_layers(prefill, with_late_write ? 1 : 0, layers);
	await_layer(prefill, layers - 1);
	await(prefill->rt, &prefill->current.call);
	printf("request %" PRIu32 ": verified %" PRIu32 " layers of %" PRIu64 " pages in %.0f ms\n",
	       prefill->current.id, layers, prefill->pages, (seconds_now() - start) * 1000);
}

static void learn_shape(struct prefill *prefill)
{
	struct shape *shape = &prefill->remote_shape;
	struct future described;

	submitted(fabrt_call(prefill->rt, prefill->decode, KV_DESCRIBE, NULL, 0,
			     reply_into(&described, shape, sizeof *shape)));
	await(prefill->rt, &described);
	*shape = (struct shape){le32toh(shape->layers), le32toh(shape->pages),
				le32toh(shape->page_size)};
	if (shape->layers == 0 || shape->layers > KV_MAX_LAYERS || shape->page_size % 8 != 0)
		errx(EXIT_FAILURE, "the server's pool has a shape that this client cannot fill");
	if (prefill->pages > shape->pages)
		usage_error("the server has %" PRIu32 " pages: use fewer --pages", shape->pages);
	if (prefill->cancel_after >= shape->layers)
		usage_error("--cancel-after must be below the server's %" PRIu32 " layers",
			    shape->layers);
}

/* Requests run one at a time, so each request uses all of this process's pages. */
static void open_pool(struct prefill *prefill)
{
	static uint32_t pages[KV_MAX_PAGES];
	struct shape shape = prefill->remote_shape;

	shape.pages = (uint32_t)prefill->pages;
	pool_open(&prefill->pool, shape, prefill->cuda);
	prefill->cache = (struct cache){.pages = pages, .page_count = shape.pages};
	pool_allocate(&prefill->pool, &prefill->cache);

	fabrt_region_t region = pool_region(&prefill->pool, 0);
	check(fabrt_register(prefill->rt, &region, &prefill->mem));
}

int main(int argc, char **argv)
{
	static struct prefill prefill;
	const struct setting settings[] = {
		{"--pages", "Pages in each layer of a request", &prefill.pages, 1, KV_MAX_PAGES},
		{"--requests", "Requests to complete", &prefill.requests, 1, INT32_MAX},
		{"--cancel-after", "First cancel a request, once this many layers have left",
		 &prefill.cancel_after, 1, KV_MAX_LAYERS},
		{"--cuda", "Keep the cache on the GPU", &prefill.cuda, 0, 0},
		{"--step", "Wait for Enter after each layer", &prefill.step, 0, 0},
		{0},
	};
	const struct usage usage = {"HOST:PORT", "Pushes KV caches to kvcache-decode.", settings};

	prefill.pages = 3000;
	prefill.requests = 1;
	const char *address = parse_arguments(argc, argv, &usage)[0];

	setlinebuf(stdout);
	check(fabrt_open(&prefill.rt, NULL));
	check(fabrt_serve(prefill.rt, KV_ASSIGN, on_assignment, &prefill));
	prefill.decode = await_server(prefill.rt, address, "kvcache-decode");
	learn_shape(&prefill);
	open_pool(&prefill);
	if (prefill.cancel_after)
		cancel_midway(&prefill);
	for (uint64_t i = 0; i < prefill.requests; i++)
		transfer(&prefill, prefill.cancel_after && i == 0);
	check(fabrt_close(prefill.rt));
	pool_close(&prefill.pool);
	return EXIT_SUCCESS;
}
