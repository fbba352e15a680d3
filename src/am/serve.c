#include "am/serve.h"

#include "runtime/heap.h"

struct handler {
	struct range method;
	fabrt_handler_fn fn;
	void *arg;
};

struct request {
	struct list node;
	struct session *session;
	uint64_t call; /* the caller's id for it */
	void *arg;
	bool is_given_up;
};

static struct handler *find_handler(struct am *am, uint32_t method)
{
	struct handler **recent = &am->recent_handlers[method % COUNT_OF(am->recent_handlers)];
	if (*recent && (*recent)->method.first == method)
		return *recent;
	struct range *range = ranges_find(&am->methods, method, method);
	*recent = range ? container_of(range, struct handler, method) : NULL;
	return *recent;
}

static void remove_handler(struct am *am, struct handler *handler)
{
	am->recent_handlers[handler->method.first % COUNT_OF(am->recent_handlers)] = NULL;
	ranges_remove(&am->methods, &handler->method);
	heap_free(handler);
}

void serve_open(struct am *am)
{
	table_init(&am->requests, sizeof(struct request));
}

void serve_close(struct am *am)
{
	while (am->methods.root)
		remove_handler(am, container_of(am->methods.root, struct handler, method));
	table_destroy(&am->requests);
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
		ranges_add(&am->methods, &handler->method, method, method);
	}
	handler->fn = fn;
	handler->arg = arg;
	return 0;
}

static int open_request(struct session *session, uint64_t call, fabrt_request_t *handle)
{
	if (session->request_count >= session->am->loop->settings.max_requests)
		return -EBUSY;
	struct request *request = table_add(&session->am->requests);
	if (!request)
		return -ENOMEM;
	request->session = session;
	request->call = call;
	request->arg = NULL;
	request->is_given_up = false;
	list_append(&session->requests, &request->node);
	session->request_count++;
	handle->id = table_id(request);
	return 0;
}

static void close_request(struct request *request)
{
	list_remove(&request->node);
	request->session->request_count--;
	table_remove(&request->session->am->requests, request);
}

void serve_forget(struct session *session)
{
	list_each (node, &session->requests)
		close_request(container_of(node, struct request, node));
}

RARE static void say_reached(struct session *session, uint64_t call, fabrt_request_t request)
{
	session_answer(
		session,
		&(struct record){.type = RECORD_CALL_PENDING, .id = call, .value = request.id});
}

RARE static void begin_handled(struct session *session, uint64_t send)
{
	if (session_answer(session,
			   &(struct record){.type = RECORD_HANDLED, .id = send, .value = 1}))
		channel_note_handled(&session->channel);
}

/* Sends in a row share one answer. */
static void say_handled(struct session *session, uint64_t send)
{
	if (!channel_extend_handled(&session->channel))
		begin_handled(session, send);
}

/* It may have waited here, in a pause or behind slow handlers. 0 would mean no limit. */
RARE static uint32_t time_left(const struct session *session, uint32_t timeout_ms)
{
	uint64_t waited_ms = (clock_now() - session->message_arrived_at) / MILLISECOND;
	return waited_ms < timeout_ms ? timeout_ms - (uint32_t)waited_ms : 1;
}

void serve_take(struct session *session, const struct record *record)
{
	struct am *am = session->am;
	const struct handler *handler = find_handler(am, record->message.code);
	uint32_t timeout_ms = record->message.timeout_ms;
	fabrt_message_t message = {
		.rt = am->loop->rt,
		.peer = {table_id(&session->peer)},
		.peer_data = session->peer.data,
		.method = record->message.code,
		.timeout_ms = timeout_ms ? time_left(session, timeout_ms) : 0,
		.data = record->data,
		.len = record->len,
	};
	int status = handler ? record->status : -ENOSYS;
	if (status == 0 && record->type == RECORD_CALL)
		status = open_request(session, record->id, &message.request);
	if (status == 0) {
		am->loop->callbacks++;
		handler->fn(handler->arg, &message);
	}
	if (status == 0 && record->type == RECORD_SEND)
		say_handled(session, record->id);
	else if (!message.request.id)
		session_acknowledge(session, RECORD_DONE, record->id, status);
	else if (table_find(&am->requests, message.request.id))
		say_reached(session, record->id, message.request);
}

/* The reply may have crossed it. */
RARE void serve_take_given_up(struct session *session, const struct record *record)
{
	struct peer *peer = &session->peer;
	struct request *request = table_find(&session->am->requests, record->id);
	if (!request)
		return;
	if (request->session != session || request->is_given_up || record->status == 0) {
		peer_drop_malformed(peer, "the end of a call that it does not await");
		return;
	}
	request->is_given_up = true;
	char detail[DETAIL_SIZE];
	struct failure failure = {.what = "a call", .why = "the caller has given up"};
	fabrt_result_t result = {.status = record->status,
				 .detail = peer_explain(peer, &failure, detail),
				 .op_arg = request->arg,
				 .request = {record->id}};
	peer_fill_result(peer, &result);
	events_emit(peer->loop, FABRT_EVENT_GIVEN_UP, &result);
}

/* All of it or none. */
static int put_reply(struct channel *channel, uint64_t call, uint32_t code, const uint8_t *data,
		     size_t len)
{
	struct channel_mark mark = channel_mark(channel);
	struct record record;
	record.type = RECORD_REPLY;
	record.status = 0;
	record.id = call;
	record.message.code = code;
	record.message.total = (uint32_t)len;
	for (;; record.type = RECORD_REPLY_PART) {
		record.data = data;
		record.len = len;
		if (channel_put(channel, &record) < 0) {
			channel_rewind(channel, mark);
			return fail(-ENOMEM, "no memory to copy a reply");
		}
		len -= record.len;
		if (len == 0)
			return 0;
		data += record.len;
	}
}

static struct request *find_request(struct am *am, fabrt_request_t handle)
{
	struct request *request = table_find(&am->requests, handle.id);
	if (request && peer_is_up(&request->session->peer))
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
	struct session *session = request->session;
	int rc = put_reply(&session->channel, request->call, code, data, len);
	if (rc < 0)
		return rc;
	session->peer.op_queue.replied = session->channel.lanes[LANE_ANSWER].opened;
	close_request(request);
	peer_schedule_send(&session->peer);
	return 0;
}
