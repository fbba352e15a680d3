/* The initiator's side of sends, calls and atomics: from their submission to their answer. */
#include "am/am.h"

#include "mem/atomics.h"
#include "wire/bytes.h"

enum {
	MAX_MAPPED_BATCH = 1024, /* atomics */
};

enum outgoing_state {
	QUEUED,
	PARTLY_SENT,
	SENT,
	CALL_PENDING, /* the handler has returned without a reply */
};

struct outgoing {
	struct peer_op op;
	struct list node; /* in the outbox; then, for a send, in the list of unanswered sends */
	enum record_type type;
	enum outgoing_state state;
	/* An atomic: whether it may be applied through a mapping, and has asked the owner for one.
	 */
	bool may_map, has_asked;
	uint32_t method;
	uint32_t len, packed;
	uint8_t *data; /* a copy of the message; NULL once it has been packed */
	union {
		uint8_t inline_data[96];
		struct record_atomic atomic;
		uint64_t old_value; /* of an atomic that has been applied through a mapping */
		uint64_t request;   /* in CALL_PENDING: the target's id for the call */
	};
};

_Static_assert(sizeof(struct outgoing) <= OP_SIZE, "a message must fit in the table of operations");

static struct outgoing *outgoing_of(struct peer_op *op)
{
	return container_of(op, struct outgoing, op);
}

static void leave_outbox(struct peer_op *op)
{
	struct outgoing *out = outgoing_of(op);
	list_remove(&out->node);
	if (out->data && out->data != out->inline_data)
		buffers_put(&op->peer->peers->buffers, out->data, out->len);
	out->data = NULL;
}

/* RECORD_GIVEN_UP travels in the answer lane and could overtake the call. So it is sent only after
 * the target has reported the call as pending. */
NOINLINE static void send_given_up(struct outgoing *out)
{
	struct peer *peer = out->op.peer;
	if (!peer_is_up(peer))
		return;
	channel_answer_status(peer->channel, RECORD_GIVEN_UP, out->request, out->op.op.status);
	peer_schedule_send(peer);
}

/* An op that has been sent retires only with its answer, so fences and flushes still wait for it.
 */
static void cancel(struct op *op, int status)
{
	struct outgoing *out = container_of(op, struct outgoing, op.op);
	peer_op_end(&out->op, status);
	if (out->state == QUEUED) {
		leave_outbox(&out->op);
		peer_schedule_send(out->op.peer); /* its fence may have held later ops back */
	}
	if (out->state == CALL_PENDING)
		send_given_up(out);
	if (out->state == QUEUED || out->state == CALL_PENDING)
		peer_op_retire(&out->op);
}

/* An op that has not ended has not been reported either, so the walk frees none. */
void outbox_refuse_unhandled(struct peer *peer)
{
	list_each (node, &peer->op_queue.all) {
		struct peer_op *op = container_of(node, struct peer_op, in_all);
		if (op->op.type->cancel != cancel || op->op.ended ||
		    outgoing_of(op)->state == CALL_PENDING)
			continue;
		op->in_doubt = false;
		cancel(&op->op, -ESHUTDOWN);
	}
}

/* ---- Submitting ---- */

NOINLINE static bool is_still_unanswered(const struct peer *peer, uint64_t *id)
{
	struct peer_op *op = peer_op_find(peer, *id);
	if (!op || outgoing_of(op)->state != SENT)
		*id = 0;
	return *id != 0;
}

/* Whether any op of this type has been sent and has no answer yet. The peer handles these ops in
 * order, so only the latest op needs a check, and answers need not update a counter. */
static bool is_under_way(struct peer *peer, enum record_type type)
{
	uint64_t *id = &peer->am->last_sent[type];
	return *id && is_still_unanswered(peer, id);
}

static bool message_is_under_way(struct peer *peer)
{
	return !list_empty(&peer->am->unanswered) || is_under_way(peer, RECORD_CALL);
}

bool outbox_is_idle(struct peer *peer)
{
	return list_empty(&peer->am->outbox) && !message_is_under_way(peer) &&
	       !is_under_way(peer, RECORD_ATOMIC);
}

/* An atomic behind a message that is on its way follows that in a frame, and so need not wait. */
static bool goes_mapped(struct peer *peer, const struct outgoing *out)
{
	return out->may_map && peer->sharing.may_map && !message_is_under_way(peer);
}

static void start(struct peer_op *op)
{
	if (op->peer->drain.remote)
		cancel(&op->op, -ESHUTDOWN);
	else
		peer_schedule_send(op->peer);
}

static void start_mappable(struct peer_op *op)
{
	struct peer *peer = op->peer;
	if (peer->drain.remote || !goes_mapped(peer, outgoing_of(op))) {
		start(op);
		return;
	}
	peer_op_set_idle(op, true);
	loop_defer(peer->loop, &peer->sharing.task);
}

/* Only an atomic that was applied through a mapping succeeds without an answer. */
static void fill_old_value(struct peer_op *op, fabrt_result_t *result)
{
	if (result->status == 0)
		result->value = outgoing_of(op)->old_value;
}

static void enqueue(struct peer_op *op)
{
	list_append(&op->peer->am->outbox, &outgoing_of(op)->node);
}

#define OUTGOING(name)                                                                             \
	.op = {name, cancel}, .start = start, .discard = leave_outbox, .enqueue = enqueue
static const struct peer_op_type send_type = {OUTGOING("send")};
static const struct peer_op_type call_type = {OUTGOING("call"), .is_call = true};
static const struct peer_op_type atomic_type = {OUTGOING("atomic")};
static const struct peer_op_type mappable_atomic_type = {.op = {"atomic", cancel},
							 .start = start_mappable,
							 .discard = leave_outbox,
							 .enqueue = enqueue,
							 .fill_result = fill_old_value};
static const struct peer_op_type ping_type = {OUTGOING("ping")};

static int new_outgoing(struct peer *peer, const struct peer_op_type *type, size_t len,
			struct outgoing **made)
{
	struct peer_op *op;
	int rc = peer_op_new(peer, type, len, &op);
	if (rc < 0)
		return rc;
	struct outgoing *out = outgoing_of(op);
	out->state = QUEUED;
	out->may_map = out->has_asked = false;
	out->len = (uint32_t)len;
	out->packed = 0;
	out->data = len <= sizeof out->inline_data ? out->inline_data
						   : buffers_get(&peer->peers->buffers, len);
	if (!out->data) {
		op_free(&op->op);
		return fail(-ENOMEM, "no memory to copy a message of %zu bytes", len);
	}
	list_init(&out->node);
	*made = out;
	return 0;
}

static void submit(struct outgoing *out, const fabrt_op_t *options)
{
	if (!options->after.id)
		enqueue(&out->op);
	peer_op_submit(&out->op, options);
}

int outbox_message(struct peer *peer, enum record_type type, uint32_t method, const void *data,
		   size_t len, const fabrt_op_t *options)
{
	struct outgoing *out;
	int rc = new_outgoing(peer, type == RECORD_CALL ? &call_type : &send_type, len, &out);
	if (rc < 0)
		return rc;
	out->type = type;
	out->method = method;
	if (len > 0)
		copy_bytes(out->data, data, len);
	submit(out, options);
	return 0;
}

static int submit_atomic(struct peer *peer, const struct peer_op_type *type,
			 const struct record_atomic *atomic, const fabrt_op_t *options)
{
	struct outgoing *out;
	int rc = new_outgoing(peer, type, 0, &out);
	if (rc < 0)
		return rc;
	out->type = RECORD_ATOMIC;
	out->atomic = *atomic;
	out->may_map = type == &mappable_atomic_type;
	submit(out, options);
	return 0;
}

int outbox_atomic(struct peer *peer, const fabrt_atomic_t *what, const fabrt_key_t *key,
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
	if (key_is_mappable(&atomic.key))
		return submit_atomic(peer, &mappable_atomic_type, &atomic, options);
	return submit_atomic(peer, &atomic_type, &atomic, options);
}

/* A ping is an atomic load with the all-zero key, which the target always refuses with -EACCES. */
int outbox_ping(struct peer *peer, const fabrt_op_t *options)
{
	struct record_atomic load = {.kind = FABRT_ATOMIC_LOAD, .width = sizeof(uint64_t)};
	return submit_atomic(peer, &ping_type, &load, options);
}

/* ---- Packing ---- */

/* Gives the rest of the op's timeout, rounded up since 0 means no limit. False if it has passed. */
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

static int pack_part(struct peer *peer, struct outgoing *out)
{
	struct record record;
	record.type = out->state == QUEUED ? out->type : RECORD_MESSAGE_PART;
	record.status = 0;
	record.id = table_id(out);
	record.data = out->data + out->packed;
	record.len = out->len - out->packed;
	record.message.code = out->method;
	record.message.total = out->len;
	if (out->state == QUEUED && !time_left(&out->op.op, &record.message.timeout_ms)) {
		cancel(&out->op.op, -ETIMEDOUT);
		return 0;
	}
	if (record.type == RECORD_ATOMIC)
		record.atomic = out->atomic;
	int rc = channel_put(peer->channel, &record);
	if (rc < 0)
		return rc;
	out->op.in_doubt |= out->state == QUEUED;
	out->packed += (uint32_t)record.len;
	out->state = out->packed < out->len ? PARTLY_SENT : SENT;
	if (out->packed < out->len)
		return 0;
	leave_outbox(&out->op);
	if (out->type == RECORD_SEND)
		list_append(&peer->am->unanswered, &out->node);
	else
		peer->am->last_sent[out->type] = record.id;
	return 0;
}

FAST_PATH NOINLINE int outbox_pack(struct peer *peer)
{
	const struct list *outbox = &peer->am->outbox;
	while (!list_empty(outbox)) {
		struct outgoing *out = list_first(outbox, struct outgoing, node);
		if (peer_op_is_fenced(&out->op))
			break;
		if (out->may_map) {
			if (goes_mapped(peer, out)) {
				loop_defer(peer->loop, &peer->sharing.task);
				break;
			}
			peer_op_set_idle(&out->op, false);
		}
		int rc = pack_part(peer, out);
		if (rc < 0)
			return rc;
	}
	return 0;
}

/* ---- Atomics on mapped memory ---- */

static void apply(struct outgoing *out, const struct mapping *mapping)
{
	const struct record_atomic *atomic = &out->atomic;
	uint8_t *at = address_plus(mapping->addr, atomic->offset);
	int status = range_fits(atomic->offset, atomic->width, mapping->len) ? 0 : -ERANGE;
	if (status == 0 && !atomic_is_aligned(at, atomic->width))
		status = -EINVAL;
	if (status == 0)
		out->old_value = atomic_apply(at, atomic->kind, atomic->width, atomic->operand,
					      atomic->expected);
	leave_outbox(&out->op);
	peer_op_end(&out->op, status);
	peer_op_retire(&out->op);
}

/* The op is for a frame, or has to wait for the owner's reply. */
NOINLINE static void await_peer(struct outgoing *out)
{
	peer_op_set_idle(&out->op, false);
	peer_schedule_send(out->op.peer);
}

/* An atomic waits for earlier ones that are in frames. If it followed them, a steady stream would
 * never reach its mapping. Each answer causes a send task, and outbox_pack then calls this again.
 */
size_t outbox_apply_mapped(struct peer *peer, find_mapping_fn find_mapping)
{
	struct am_peer *am = peer->am;
	size_t applied = 0;
	list_each (node, &am->outbox) {
		struct outgoing *out = container_of(node, struct outgoing, node);
		const struct mapping *mapping;
		if (peer_op_is_fenced(&out->op))
			break;
		if (!goes_mapped(peer, out) || applied == MAX_MAPPED_BATCH) {
			peer_schedule_send(peer);
			break;
		}
		enum mapping_state state =
			find_mapping(peer, &out->atomic.key, !out->has_asked, &mapping);
		if (state == MAPPING_PENDING) {
			if (!out->has_asked)
				await_peer(out);
			out->has_asked = true;
			break;
		}
		if (state == MAPPING_NONE || !(mapping->rights & FABRT_REMOTE_ATOMIC)) {
			out->may_map = false;
			await_peer(out);
		} else if (node == am->outbox.next && !is_under_way(peer, RECORD_ATOMIC)) {
			apply(out, mapping);
			applied++;
		} else {
			break;
		}
	}
	return applied;
}

/* ---- Answers ---- */

static bool is_valid_answer(const struct record *record, const struct outgoing *out)
{
	if (record->type == RECORD_DONE)
		return out->state == SENT && (out->type == RECORD_ATOMIC || record->status < 0);
	return out->type == RECORD_CALL &&
	       (out->state == SENT || (out->state == CALL_PENDING && record->type == RECORD_REPLY));
}

void outbox_handle_answer(struct peer *peer, const struct record *record)
{
	struct peer_op *op = peer_op_find(peer, record->id);
	if (!op && record->type == RECORD_REPLY)
		return; /* the call was cancelled or has timed out */
	if (!op || op->op.type->cancel != cancel || !is_valid_answer(record, outgoing_of(op))) {
		peer_drop_malformed(peer, "an answer to nothing");
		return;
	}
	struct outgoing *out = outgoing_of(op);
	fabrt_result_t result;
	result_init(&result, record->status);
	if (record->type == RECORD_CALL_PENDING) {
		out->state = CALL_PENDING;
		out->request = record->value;
		if (op->op.ended)
			send_given_up(out);
		peer_op_reached_handler(op);
		return;
	}
	if (record->type == RECORD_DONE) {
		list_remove(&out->node);
		result.value = record->value;
		op->in_doubt = record->status == 0; /* an op that was refused has had no effect */
		if (record->status == -EACCES && peer_op_type(op) == &ping_type)
			result.status = 0;
	} else if (record->status == 0) {
		result.value = record->message.code;
		result.data = record->data;
		result.len = record->len;
	}
	peer_op_finish(op, &result);
}

void outbox_handle_handled(struct peer *peer, const struct record *record)
{
	const struct list *sends = &peer->am->unanswered;
	if (list_empty(sends) || record->status < 0 || record->value == 0 ||
	    table_id(list_first(sends, struct outgoing, node)) != record->id)
		peer_drop_malformed(peer, "an answer to no send");
	else
		peer->am->sends_to_complete = record->value;
}

void outbox_complete_send(struct peer *peer)
{
	struct list *node = list_pop(&peer->am->unanswered);
	if (!node) {
		peer_drop_malformed(peer, "an answer to more sends than there are");
		return;
	}
	peer->am->sends_to_complete--;
	fabrt_result_t result;
	result_init(&result, 0);
	peer_op_finish(&container_of(node, struct outgoing, node)->op, &result);
}
