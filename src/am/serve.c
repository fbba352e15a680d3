/* The target's side of sends, calls and atomics: handlers, and the requests that await a reply. */
#include "am/am.h"

#include "mem/atomics.h"
#include "runtime/heap.h"

struct handler {
	struct range method;
	fabrt_handler_fn fn;
	void *arg;
	bool replies_large; /* see serve_replies_large */
};

/* A call that has reached its handler and has not been answered. */
struct request {
	struct list node;
	struct peer *peer;
	uint64_t call_id; /* the caller's id for the call */
	void *arg;	  /* from fabrt_request_attach */
	uint32_t method;
	int given_up_status;  /* why the caller has given up; or 0 */
	struct task given_up; /* emits FABRT_EVENT_GIVEN_UP; set up with given_up_status */
};

/* ---- Handlers ---- */

static struct handler *find_handler(struct am *am, uint32_t method)
{
	struct handler **cached = &am->handler_cache[method % COUNT_OF(am->handler_cache)];
	if (*cached && (*cached)->method.first == method)
		return *cached;
	struct range *range = ranges_find(&am->handlers, method, method);
	*cached = range ? container_of(range, struct handler, method) : NULL;
	return *cached;
}

static void remove_handler(struct am *am, struct handler *handler)
{
	am->handler_cache[handler->method.first % COUNT_OF(am->handler_cache)] = NULL;
	ranges_remove(&am->handlers, &handler->method);
	heap_free(handler);
}

int serve_method(struct am *am, uint32_t method, fabrt_handler_fn fn, void *arg)
{
	struct handler *handler = find_handler(am, method);
	if (!fn) {
		if (handler)
			remove_handler(am, handler);
		return 0;
	}
	if (!handler) {
		handler = heap_alloc(sizeof *handler);
		if (!handler)
			return fail(-ENOMEM, "no memory for a handler");
		handler->replies_large = false;
		ranges_add(&am->handlers, &handler->method, method, method);
	}
	handler->fn = fn;
	handler->arg = arg;
	return 0;
}

bool serve_replies_large(struct am *am, uint32_t method)
{
	const struct handler *handler = find_handler(am, method);
	return handler && handler->replies_large;
}

NOINLINE static void note_large_reply(struct am *am, uint32_t method)
{
	struct handler *handler = find_handler(am, method);
	if (handler)
		handler->replies_large = true;
}

void am_open(struct am *am, struct regions *regions)
{
	*am = (struct am){.regions = regions};
	table_init(&am->requests, sizeof(struct request));
	table_enable_shrinking(&am->requests, &regions->loop->timers);
}

void am_close(struct am *am)
{
	while (am->handlers.root)
		remove_handler(am, container_of(am->handlers.root, struct handler, method));
	table_destroy(&am->requests);
}

/* ---- Requests ---- */

static int open_request(struct peer *peer, const struct record *call, fabrt_request_t *handle)
{
	struct am_peer *am = peer->am;
	if (am->request_count >= peer->loop->settings.max_requests)
		return -EBUSY;
	struct request *request = table_add(&am->shared->requests);
	if (!request)
		return -ENOMEM;
	request->peer = peer;
	request->call_id = call->id;
	request->method = call->message.code;
	request->arg = NULL;
	request->given_up_status = 0;
	list_append(&am->requests, &request->node);
	am->request_count++;
	handle->id = table_id(request);
	return 0;
}

static void close_request(struct am *am, struct request *request)
{
	if (request->given_up_status)
		task_cancel(&request->given_up);
	list_remove(&request->node);
	request->peer->am->request_count--;
	table_remove(&am->requests, request);
}

void serve_discard_requests(struct peer *peer)
{
	list_each (node, &peer->am->requests)
		close_request(peer->am->shared, container_of(node, struct request, node));
}

static struct request *find_request(struct am *am, fabrt_request_t handle)
{
	struct request *request = table_find(&am->requests, handle.id);
	if (request && peer_is_up(request->peer))
		return request;
	error_set("the request has been answered, or its peer is gone");
	return NULL;
}

int serve_attach(struct am *am, fabrt_request_t handle, void *arg)
{
	struct request *request = find_request(am, handle);
	if (!request)
		return -ENOENT;
	request->arg = arg;
	return 0;
}

int serve_reply(struct am *am, fabrt_request_t handle, uint32_t code, const void *data, size_t len)
{
	struct request *request = find_request(am, handle);
	if (!request)
		return -ENOENT;
	struct peer *peer = request->peer;
	int rc = channel_put_reply(peer->channel, request->call_id, code, data, len);
	if (rc < 0)
		return rc;
	if (len > OWN_SHARE)
		note_large_reply(am, request->method);
	close_request(am, request);
	peer_schedule_send(peer);
	return 0;
}

static void emit_given_up(struct task *task)
{
	struct request *request = container_of(task, struct request, given_up);
	peer_emit_now(request->peer, FABRT_EVENT_GIVEN_UP,
		      (fabrt_result_t){.op_arg = request->arg, .request = {table_id(request)}},
		      &(struct failure){request->given_up_status, false, "a call",
					"the caller has given up"});
}

NOINLINE void serve_handle_given_up(struct peer *peer, const struct record *record)
{
	struct request *request = table_find(&peer->am->shared->requests, record->id);
	if (!request)
		return; /* the reply is already on its way */
	if (request->peer != peer || request->given_up_status || record->status == 0) {
		peer_drop_malformed(peer, "the end of a call that it does not await");
		return;
	}
	request->given_up_status = record->status;
	task_init(&request->given_up, emit_given_up);
	loop_deliver(peer->loop, &request->given_up);
}

/* ---- Messages and atomics ---- */

NOINLINE static void send_call_pending(struct peer *peer, uint64_t call_id, fabrt_request_t request)
{
	struct record record = {.type = RECORD_CALL_PENDING, .id = call_id, .value = request.id};
	channel_answer(peer->channel, &record);
}

/* Subtracts the time that the message has waited here, during a pause or behind slow handlers. The
 * result is at least 1, since 0 means no limit. */
NOINLINE static uint32_t time_left(const struct peer *peer, uint32_t timeout_ms)
{
	uint64_t waited_ms = (clock_now() - peer->am->message_arrived_at) / MILLISECOND;
	return waited_ms < timeout_ms ? timeout_ms - (uint32_t)waited_ms : 1;
}

/* Wire version 1 has no code for -ESHUTDOWN. */
static int drain_refusal(const struct peer *peer)
{
	return peer->version >= 2 ? -ESHUTDOWN : -ECANCELED;
}

void serve_message(struct peer *peer, const struct record *record)
{
	struct am *am = peer->am->shared;
	const struct handler *handler = find_handler(am, record->message.code);
	uint32_t timeout_ms = record->message.timeout_ms;
	fabrt_message_t message = {
		.rt = peer->loop->rt,
		.peer = {table_id(peer)},
		.peer_data = peer->data,
		.method = record->message.code,
		.timeout_ms = timeout_ms ? time_left(peer, timeout_ms) : 0,
		.data = record->data,
		.len = record->len,
	};
	int status = handler ? record->status : -ENOSYS;
	if (peer->peers->drain_stage)
		status = drain_refusal(peer);
	if (status == 0 && record->type == RECORD_CALL)
		status = open_request(peer, record, &message.request);
	if (status == 0) {
		fabrt_handler_fn fn = handler->fn;
		void *arg = handler->arg;
		loop_enter_callback(peer->loop);
		fn(arg, &message);
		loop_leave_callback(peer->loop);
	}
	if (status == 0 && record->type == RECORD_SEND)
		channel_answer_handled(peer->channel, record->id);
	else if (!message.request.id)
		channel_answer_status(peer->channel, RECORD_DONE, record->id, status);
	else if (table_find(&am->requests, message.request.id))
		send_call_pending(peer, record->id, message.request);
}

void serve_atomic(struct peer *peer, const struct record *record)
{
	const struct record_atomic *atomic = &record->atomic;
	struct record done = {.type = RECORD_DONE, .id = record->id};
	struct mem *mem;
	done.status = mem_check_access(peer->am->shared->regions, &atomic->key, FABRT_REMOTE_ATOMIC,
				       atomic->kind != FABRT_ATOMIC_LOAD, atomic->offset,
				       atomic->width, &mem);
	if (peer->peers->drain_stage)
		done.status = drain_refusal(peer);
	if (done.status == 0 && mem->device)
		done.status = -ENOTSUP;
	if (done.status == 0 && !atomic_is_aligned(mem->addr + atomic->offset, atomic->width))
		done.status = -EINVAL;
	if (done.status == 0)
		done.value = atomic_apply(mem->addr + atomic->offset, atomic->kind, atomic->width,
					  atomic->operand, atomic->expected);
	channel_answer(peer->channel, &done);
}
