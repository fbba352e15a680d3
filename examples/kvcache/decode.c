/* Owns a pool of pages, and assigns them to prefill processes, which write directly into them. A
 * page is only free again once the key that gave access to it has been revoked.
 *
 *     FABRT_SECRET=... kvcache-decode 0.0.0.0:7403 */
#include "../arguments.h"
#include "../service.h"
#include "../support.h"
#include "pool.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	/* A prefill process that is silent for this long is dropped, and loses its pages. */
	CLIENT_TIMEOUT_MS = 30000,
};

/* The peer_data of one prefill process. */
struct prefill {
	/* Each prefill process gets its own region over the pool. On some NICs, only deregistering
	 * a whole region stops a dropped peer from writing. */
	fabrt_mem_t region;
	unsigned revocations; /* Calls to fabrt_deregister that have not completed. */
	bool is_gone;
};

struct request {
	TAILQ_ENTRY(request) link;
	enum {
		WAITING,
		RECEIVING,
		ENDING
	} state;
	struct prefill *prefill;
	struct caller caller;
	uint32_t id;
	struct cache cache;
	fabrt_mem_t window;
	uint32_t layers_landed;
	const char *failure;
	uint32_t pages[];
};

static struct service service;
static struct pool pool;
static TAILQ_HEAD(, request) requests = TAILQ_HEAD_INITIALIZER(requests);

static void admit_waiting(void);

static void release(struct request *request)
{
	if (request->state != WAITING)
		pool_release(&pool, &request->cache);
	printf("request %" PRIu32 ": %s; %" PRIu32 " pages are free\n", request->id,
	       request->failure ? request->failure : "verified", pool.free_count);
	TAILQ_REMOVE(&requests, request, link);
	free(request);
}

static void release_if_revoked(struct prefill *prefill)
{
	if (!prefill->is_gone || prefill->revocations > 0)
		return;
	for (struct request *request = TAILQ_FIRST(&requests), *next; request; request = next) {
		next = TAILQ_NEXT(request, link);
		if (request->prefill == prefill)
			release(request);
	}
	free(prefill);
}

/* A real server would run the model here. This one checks every layer again, because a stray write
 * could have changed a layer after its first check. */
static void consume(struct request *request)
{
	for (uint32_t layer = 0; layer < pool.shape.layers; layer++)
		if (!pool_layer_is_intact(&pool, &request->cache, layer))
			request->failure = "a layer changed after it had landed";
}

/* Returns whether prefill is still connected. */
static bool report(const struct request *request)
{
	if (request->failure)
		return refuse(request->caller, "%s", request->failure);
	return answer(request->caller, NULL, 0);
}

static void on_window_revoked(void *arg, const fabrt_result_t *result)
{
	struct request *request = arg;
	struct prefill *prefill = request->prefill;

	(void)result;
	if (!request->failure)
		consume(request);
	/* If the prefill process was dropped before it gave up the key, the pages stay allocated
	 * until its whole region has been deregistered. */
	if (report(request))
		release(request);
	prefill->revocations--;
	release_if_revoked(prefill);
	admit_waiting();
}

static void on_region_revoked(void *arg, const fabrt_result_t *result)
{
	struct prefill *prefill = arg;

	(void)result;
	prefill->revocations--;
	release_if_revoked(prefill);
	admit_waiting();
}

/* Writes may still be in flight, so the pages stay allocated until the callback. */
static void stop_receiving(struct request *request, const char *failure)
{
	request->state = ENDING;
	request->failure = failure;
	request->prefill->revocations++;
	check(fabrt_deregister(service.rt, request->window,
			       &(fabrt_op_t){.done = on_window_revoked, .arg = request}));
}

static void reject(struct request *request, const char *failure)
{
	request->failure = failure;
	report(request);
	release(request);
}

static bool send_assignment(const struct request *request)
{
	size_t len = sizeof(struct assignment) + request->cache.page_count * sizeof(uint32_t);
	struct assignment *assignment = malloc(len);

	if (!assignment)
		return false;
	check(fabrt_key(service.rt, request->window, &assignment->key));
	assignment->id = htole32(request->id);
	for (uint32_t i = 0; i < request->cache.page_count; i++)
		assignment->pages[i] = htole32(request->pages[i]);
	int rc = fabrt_send(service.rt, request->caller.peer, KV_ASSIGN, assignment, len, NULL);
	free(assignment);
	return rc == 0;
}

/* The window covers the whole pool, because the pages are scattered. Its purpose is to give the
 * request a key that can be revoked. */
static void start_receiving(struct request *request)
{
	if (fabrt_window(service.rt, request->prefill->region, 0, pool_region(&pool, 0).len,
			 FABRT_REMOTE_WRITE, &request->window) < 0) {
		pool_release(&pool, &request->cache);
		reject(request, "no window could be made; try again later");
		return;
	}
	request->state = RECEIVING;
	if (!send_assignment(request))
		stop_receiving(request, "its pages could not be assigned; try again later");
}

/* Admits requests in order of arrival, so that small requests cannot starve a large one. */
static void admit_waiting(void)
{
	for (struct request *request = TAILQ_FIRST(&requests), *next; request; request = next) {
		next = TAILQ_NEXT(request, link);
		if (request->state != WAITING || request->prefill->is_gone)
			continue;
		if (!pool_allocate(&pool, &request->cache))
			return;
		start_receiving(request);
	}
}

static struct prefill *prefill_of(const fabrt_message_t *call)
{
	fabrt_region_t region = pool_region(&pool, 0);
	struct prefill *prefill = call->peer_data;

	if (prefill)
		return prefill;
	prefill = calloc(1, sizeof *prefill);
	if (!prefill || fabrt_register(call->rt, &region, &prefill->region) < 0) {
		refuse(caller_of(call), "%s", prefill ? fabrt_error() : OUT_OF_MEMORY);
		free(prefill);
		return NULL;
	}
	fabrt_peer_attach(call->rt, call->peer, prefill);
	fabrt_peer_watch(call->rt, call->peer, CLIENT_TIMEOUT_MS);
	return prefill;
}

static void enqueue(const fabrt_message_t *call, struct prefill *prefill, uint32_t page_count)
{
	const struct transfer_request *asked = call->data;
	struct request *request = malloc(sizeof *request + page_count * sizeof *request->pages);

	if (!request) {
		refuse(caller_of(call), OUT_OF_MEMORY);
		return;
	}
	*request = (struct request){
		.prefill = prefill,
		.caller = caller_of(call),
		.id = le32toh(asked->id),
		.cache = {le64toh(asked->prompt), request->pages, page_count},
	};
	fabrt_request_attach(call->rt, call->request, request);
	TAILQ_INSERT_TAIL(&requests, request, link);
	printf("request %" PRIu32 ": wants %" PRIu32 " pages, and %" PRIu32 " are free\n",
	       request->id, page_count, pool.free_count);
	admit_waiting();
}

static void on_transfer(void *arg, const fabrt_message_t *call)
{
	const struct transfer_request *asked = call->data;
	uint32_t page_count = call->len == sizeof *asked ? le32toh(asked->page_count) : 0;

	(void)arg;
	if (page_count == 0 || page_count > pool.shape.pages || !call->request.id) {
		refuse(caller_of(call), "ask for 1 to %" PRIu32 " pages", pool.shape.pages);
		return;
	}
	struct prefill *prefill = prefill_of(call);
	if (prefill)
		enqueue(call, prefill, page_count);
}

static void on_describe(void *arg, const fabrt_message_t *call)
{
	struct shape shape = {htole32(pool.shape.layers), htole32(pool.shape.pages),
			      htole32(pool.shape.page_size)};

	(void)arg;
	answer(caller_of(call), &shape, sizeof shape);
}

static struct request *find_receiving(const struct prefill *prefill, uint32_t id)
{
	struct request *request;

	TAILQ_FOREACH (request, &requests, link)
		if (request->prefill == prefill && request->id == id && request->state == RECEIVING)
			return request;
	return NULL;
}

static void on_layer(const fabrt_result_t *notification)
{
	struct request *request =
		find_receiving(notification->peer_data, notification_id(notification->value));
	uint32_t layer = notification_layer(notification->value);

	/* Notifications for a cancelled request may arrive long after the request has ended. */
	if (!request)
		return;
	if (notification->status < 0) {
		stop_receiving(request, "the write of a layer failed");
	} else if (layer >= pool.shape.layers ||
		   !pool_layer_is_intact(&pool, &request->cache, layer)) {
		stop_receiving(request, "a layer has the wrong bytes");
	} else {
		printf("request %" PRIu32 ": layer %" PRIu32 " has landed\n", request->id, layer);
		if (++request->layers_landed == pool.shape.layers)
			stop_receiving(request, NULL);
	}
}

static void on_given_up(struct request *request)
{
	if (request->state == RECEIVING) {
		stop_receiving(request, "cancelled");
	} else if (request->state == WAITING) {
		reject(request, "cancelled");
		admit_waiting();
	}
}

/* Revoking the region revokes its windows too. */
static void on_gone(struct prefill *prefill)
{
	struct request *request;

	TAILQ_FOREACH (request, &requests, link)
		if (request->prefill == prefill && request->state != ENDING)
			request->failure = "its prefill process is gone";
	prefill->is_gone = true;
	prefill->revocations++;
	check(fabrt_deregister(service.rt, prefill->region,
			       &(fabrt_op_t){.done = on_region_revoked, .arg = prefill}));
}

static void on_event(void *arg, fabrt_event_t event, const fabrt_result_t *result)
{
	(void)arg;
	if (event == FABRT_EVENT_NOTIFY)
		on_layer(result);
	else if (event == FABRT_EVENT_GIVEN_UP)
		on_given_up(result->op_arg);
	else if (event == FABRT_EVENT_PEER_DOWN && result->peer_data)
		on_gone(result->peer_data);
}

int main(int argc, char **argv)
{
	uint64_t layers = 8, pages = 4096, page_size = 4096, cuda = 0;
	const struct setting settings[] = {
		{"--layers", "Layers of the model", &layers, 1, KV_MAX_LAYERS},
		{"--pages", "Pages in each layer of the pool", &pages, 1, KV_MAX_PAGES},
		{"--page-size", "Bytes in a page, a multiple of 8", &page_size, 8,
		 KV_MAX_PAGE_SIZE},
		{"--cuda", "Keep the pool on the GPU", &cuda, 0, 0},
		service_drain_setting(&service),
		{0},
	};
	const struct usage usage = {"HOST:PORT", "Takes KV caches from kvcache-prefill.", settings};
	const char *address = parse_arguments(argc, argv, &usage)[0];

	if (page_size % 8 != 0)
		usage_error("--page-size takes a multiple of 8");
	pool_open(&pool, (struct shape){(uint32_t)layers, (uint32_t)pages, (uint32_t)page_size},
		  cuda);
	check(fabrt_open(&service.rt, NULL));
	check(fabrt_serve(service.rt, KV_DESCRIBE, on_describe, NULL));
	check(fabrt_serve(service.rt, KV_TRANSFER, on_transfer, NULL));
	check(fabrt_on_event(service.rt, on_event, NULL));
	service_run(&service, address);
	check(fabrt_close(service.rt));
	pool_close(&pool);
	return EXIT_SUCCESS;
}
