#include "am/outbox.h"

#include "wire/bytes.h"

enum stage {
	QUEUED,
	LEAVING,
	SENT,
	REACHED
};

struct outgoing {
	struct peer_op peer_op;
	struct list queued; /* until its last part has been packed; a send, until its answer */
	enum record_type type;
	enum stage stage;
	uint32_t method;
	uint32_t len, packed;
	uint8_t *data; /* NULL once freed */
	union {
		uint8_t small[96];
		struct record_atomic atomic;
		uint64_t request; /* once it has been reached: what the other side calls it */
	};
};

_Static_assert(sizeof(struct outgoing) <= OP_SIZE, "a message must fit in the table of operations");

static struct outgoing *outgoing_of(struct peer_op *peer_op)
{
	return container_of(peer_op, struct outgoing, peer_op);
}

static void leave_outbox(struct peer_op *peer_op)
{
	struct outgoing *out = outgoing_of(peer_op);
	list_remove(&out->queued);
	if (out->data && out->data != out->small)
		buffers_put(&session_of(peer_op->peer)->am->buffers, out->data, out->len);
	out->data = NULL;
}

static void start(struct peer_op *peer_op)
{
	peer_schedule_send(peer_op->peer);
}

/* Only once it has been reached, since this travels among the answers and could overtake the call.
 */
RARE static void say_given_up(struct outgoing *out)
{
	struct peer *peer = out->peer_op.peer;
	if (!peer_is_up(peer))
		return;
	session_acknowledge(session_of(peer), RECORD_GIVEN_UP, out->request,
			    out->peer_op.op.status);
	peer_schedule_send(peer);
}

/* One that is on its way lingers until its answer, so that it keeps its place in the order. */
static void cancel(struct op *op, int status)
{
	struct outgoing *out = container_of(op, struct outgoing, peer_op.op);
	peer_op_end(&out->peer_op, status);
	if (out->stage == QUEUED) {
		leave_outbox(&out->peer_op);
		peer_schedule_send(out->peer_op.peer); /* its fence may have held others back */
	}
	if (out->stage == REACHED)
		say_given_up(out);
	if (out->stage == QUEUED || out->stage == REACHED)
		peer_op_retire(&out->peer_op);
}

static const struct peer_op_type send_type = {{"send", cancel}, start, leave_outbox, false, false};
static const struct peer_op_type call_type = {{"call", cancel}, start, leave_outbox, false, true};
static const struct peer_op_type atomic_type = {
	{"atomic", cancel}, start, leave_outbox, false, false};
static const struct peer_op_type ping_type = {{"ping", cancel}, start, leave_outbox, false, false};

static int new_outgoing(struct session *session, const struct peer_op_type *type, size_t len,
			struct outgoing **made)
{
	int rc = op_queue_check_room(&session->peer, len);
	if (rc < 0)
		return rc;
	struct peer_op *peer_op = peer_op_new(&session->peer, type, len);
	if (!peer_op)
		return -ENOMEM;
	struct outgoing *out = outgoing_of(peer_op);
	out->stage = QUEUED;
	out->len = (uint32_t)len;
	out->packed = 0;
	out->data = len <= sizeof out->small ? out->small : buffers_get(&session->am->buffers, len);
	if (!out->data) {
		op_free(&peer_op->op);
		return fail(-ENOMEM, "no memory to copy a message of %zu bytes", len);
	}
	list_append(&session->outbox, &out->queued);
	*made = out;
	return 0;
}

int outbox_message(struct session *session, enum record_type type, uint32_t method,
		   const void *data, size_t len, const fabrt_op_t *options)
{
	struct outgoing *out;
	int rc = new_outgoing(session, type == RECORD_CALL ? &call_type : &send_type, len, &out);
	if (rc < 0)
		return rc;
	out->type = type;
	out->method = method;
	if (len > 0)
		copy_bytes(out->data, data, len);
	peer_op_submit(&out->peer_op, options);
	return 0;
}

int outbox_atomic(struct session *session, const fabrt_atomic_t *what, const fabrt_key_t *key,
		  uint64_t offset, const fabrt_op_t *options)
{
	if (what->reserved)
		return fail(-EINVAL, "the atomic's reserved field must be zero");
	if (!atomic_is_valid(what->kind, what->width))
		return fail(-EINVAL, "an atomic needs a FABRT_ATOMIC_* kind and a width of 4 or 8");
	struct record_atomic atomic = {.offset = offset,
				       .operand = what->operand,
				       .expected = what->expected,
				       .kind = what->kind,
				       .width = what->width};
	int rc = key_decode(key, &atomic.key);
	if (rc < 0)
		return rc;
	struct outgoing *out;
	rc = new_outgoing(session, &atomic_type, 0, &out);
	if (rc < 0)
		return rc;
	out->type = RECORD_ATOMIC;
	out->atomic = atomic;
	peer_op_submit(&out->peer_op, options);
	return 0;
}

/* A load through a key that no runtime makes. Its refusal is the answer. */
int outbox_ping(struct session *session, const fabrt_op_t *options)
{
	struct outgoing *out;
	int rc = new_outgoing(session, &ping_type, 0, &out);
	if (rc < 0)
		return rc;
	out->type = RECORD_ATOMIC;
	out->atomic = (struct record_atomic){.kind = FABRT_ATOMIC_LOAD, .width = sizeof(uint64_t)};
	peer_op_submit(&out->peer_op, options);
	return 0;
}

/* Rounded up, since 0 means no limit. False if the time is up. */
static bool time_left(const struct op *op, uint32_t *milliseconds)
{
	*milliseconds = 0;
	if (!timer_running(&op->timeout))
		return true;
	uint64_t now = clock_now();
	if (op->timeout.deadline <= now)
		return false;
	*milliseconds = (uint32_t)((op->timeout.deadline - now + MILLISECOND - 1) / MILLISECOND);
	return true;
}

static int pack_part(struct session *session, struct outgoing *out)
{
	struct record record;
	record.type = out->stage == QUEUED ? out->type : RECORD_MESSAGE_PART;
	record.status = 0;
	record.id = table_id(out);
	record.data = out->data + out->packed;
	record.len = out->len - out->packed;
	record.message.code = out->method;
	record.message.total = out->len;
	if (out->stage == QUEUED && !time_left(&out->peer_op.op, &record.message.timeout_ms)) {
		cancel(&out->peer_op.op, -ETIMEDOUT);
		return 0;
	}
	if (record.type == RECORD_ATOMIC)
		record.atomic = out->atomic;
	int rc = channel_put(&session->channel, &record);
	if (rc < 0)
		return rc;
	out->peer_op.in_doubt = true;
	out->packed += (uint32_t)record.len;
	out->stage = out->packed < out->len ? LEAVING : SENT;
	if (out->packed < out->len)
		return 0;
	leave_outbox(&out->peer_op);
	if (out->type == RECORD_SEND)
		list_append(&session->sends, &out->queued);
	return 0;
}

FAST_PATH RARE int outbox_pack(struct session *session)
{
	while (!list_empty(&session->outbox)) {
		struct outgoing *out = list_first(&session->outbox, struct outgoing, queued);
		if (peer_op_is_fenced(&out->peer_op))
			break;
		int rc = pack_part(session, out);
		if (rc < 0)
			return rc;
	}
	return 0;
}

static bool answers(const struct record *record, const struct outgoing *out)
{
	if (record->type == RECORD_DONE)
		return out->stage == SENT && (out->type == RECORD_ATOMIC || record->status < 0);
	return out->type == RECORD_CALL &&
	       (out->stage == SENT || (out->stage == REACHED && record->type == RECORD_REPLY));
}

void outbox_take(struct session *session, const struct record *record)
{
	struct peer_op *peer_op = peer_op_find(&session->peer, record->id);
	if (!peer_op && record->type == RECORD_REPLY)
		return; /* its caller has given up */
	if (!peer_op || peer_op->op.type->cancel != cancel ||
	    !answers(record, outgoing_of(peer_op))) {
		peer_drop_malformed(&session->peer, "an answer to nothing");
		return;
	}
	fabrt_result_t result = {.status = record->status};
	if (record->type == RECORD_CALL_PENDING) {
		outgoing_of(peer_op)->stage = REACHED;
		outgoing_of(peer_op)->request = record->value;
		if (peer_op->op.ended)
			say_given_up(outgoing_of(peer_op));
		peer_op_reached(peer_op);
		return;
	}
	if (record->type == RECORD_DONE) {
		list_remove(&outgoing_of(peer_op)->queued);
		result.value = record->value;
		/* A refusal has had no effect. */
		peer_op->in_doubt = record->status == 0;
		if (record->status == -EACCES && peer_op_type(peer_op) == &ping_type)
			result.status = 0;
	} else if (record->status == 0) {
		result.value = record->message.code;
		result.data = record->data;
		result.len = record->len;
	}
	peer_op_finish(peer_op, &result);
}

void outbox_take_handled(struct session *session, const struct record *record)
{
	if (list_empty(&session->sends) || record->status < 0 || record->value == 0 ||
	    table_id(list_first(&session->sends, struct outgoing, queued)) != record->id)
		peer_drop_malformed(&session->peer, "an answer to no send");
	else
		session->sends_handled = record->value;
}

void outbox_finish_send(struct session *session)
{
	struct list *node = list_pop(&session->sends);
	if (!node) {
		peer_drop_malformed(&session->peer, "an answer to more sends than there are");
		return;
	}
	session->sends_handled--;
	peer_op_finish(&container_of(node, struct outgoing, queued)->peer_op, &(fabrt_result_t){0});
}
