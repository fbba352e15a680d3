#include "model/messages.h"

#include <string.h>

#include "core/arena.h"
#include "core/report.h"
#include "core/rng.h"
#include "model/actions.h"
#include "model/buffer.h"
#include "model/order.h"

enum {
	METHODS = 160
};

struct payload {
	const uint8_t *bytes;
	size_t len;
};

struct message {
	struct operation op;
	uint32_t method; /* no handler serves a method from METHODS on */
	struct payload payload;

	struct list in_held;
	fabrt_request_t request;
	bool saw_given_up;
	seq_t replied;
	uint32_t code;
	struct payload reply;
};

static const struct operation_kind send_kind, call_kind;

static struct message *message_of(const struct operation *op)
{
	return container_of(op, struct message, op);
}

/* The library is given this copy, which is poisoned after the call. That shows whether the library
 * has copied the data. */
static uint8_t outgoing[MAX_LENGTH];

static const void *copy_outgoing(struct payload payload)
{
	return memcpy(outgoing, payload.bytes, payload.len);
}

static void poison_outgoing(struct payload payload)
{
	memset(outgoing, POISON, payload.len);
}

static bool matches(struct payload payload, const void *data, size_t len)
{
	return len == payload.len && (uintptr_t)data % 8 == 0 &&
	       (len == 0 || memcmp(data, payload.bytes, len) == 0);
}

/* ---- Replying ---- */

static void check_reply_result(struct message *message, int rc)
{
	struct side *side = message->op.side->remote;
	CHECK(rc == 0 || rc == -ENOENT, "the reply to " OP_FORMAT " gets %s", OP_ARGS(&message->op),
	      status_name(rc));
	side_note_result(side, rc == 0 ? 0 : -ENOTCONN);
	if (rc == 0)
		message->replied = seq_next();
	if (rng_percent(10))
		CHECK(fabrt_reply(side->node->rt, message->request, 0, NULL, 0) == -ENOENT,
		      OP_FORMAT " can be answered twice", OP_ARGS(&message->op));
}

static void reply(struct message *message)
{
	struct side *side = message->op.side->remote;
	message->code = (uint32_t)rng_next();
	message->reply.bytes = pattern_pick();
	message->reply.len = choose_length();
	int rc = fabrt_reply(side->node->rt, message->request, message->code,
			     copy_outgoing(message->reply), message->reply.len);
	poison_outgoing(message->reply);
	TRACE("host %u answers " OP_FORMAT " with %zu bytes: %s", side->host, OP_ARGS(&message->op),
	      message->reply.len, status_name(rc));
	tally("reply", status_name(rc));
	if (node_explains_refusal(side->node, rc))
		return;
	check_reply_result(message, rc);
	list_remove(&message->in_held);
	side->requests--;
}

bool messages_reply_later(struct node *node)
{
	if (list_empty(&node->held))
		return false;
	reply(container_of(rng_percent(50) ? node->held.next : node->held.prev, struct message,
			   in_held));
	return true;
}

void messages_check_replies_arrived(const struct side *side, seq_t seq)
{
	const struct list *calls = &side->remote->ops;
	for (struct list *node = calls->next; node != calls; node = node->next) {
		const struct operation *op = operation_in_side(node);
		if (!op->kind->is_call || op->ended || operation_is_silent(op) ||
		    operation_is_given_up(op))
			continue;
		CHECK(!message_of(op)->replied || message_of(op)->replied > seq,
		      "a flush succeeds before the reply to " OP_FORMAT " has arrived",
		      OP_ARGS(op));
	}
}

/* ---- Handling ---- */

static struct message *find_message(struct side *from, uint32_t method)
{
	list_each (node, &from->ops) {
		struct operation *op = operation_in_side(node);
		bool is_message = op->kind == &send_kind || op->kind == &call_kind;
		if (is_message && message_of(op)->method == method)
			return message_of(op);
	}
	report_failure("peer %u has sent no message with method %u", from->number, method);
}

static void handle_request(struct side *side, struct message *message, fabrt_request_t request)
{
	unsigned max_requests = side->node->host->max_requests;
	CHECK(!max_requests || side->requests < max_requests, "peer %u exceeds max_requests",
	      side->number);
	message->request = request;
	CHECK(fabrt_request_attach(side->node->rt, request, message) == 0,
	      OP_FORMAT " takes no argument", OP_ARGS(&message->op));
	list_append(&side->node->held, &message->in_held);
	side->requests++;
	if (actions_are_over() || !rng_percent(config.hold_chance))
		reply(message);
	side->had_max_requests |= max_requests && side->requests == max_requests;
}

void messages_check_given_up(struct side *side, const fabrt_result_t *result)
{
	struct message *message = result->op_arg;
	CHECK(message && message->op.side == side->remote &&
		      message->request.id == result->request.id,
	      "peer %u gives up a call that it has not made", side->number);
	CHECK(operation_is_given_up(&message->op) && !message->replied && !message->saw_given_up &&
		      (result->status == -ECANCELED || result->status == -ETIMEDOUT),
	      OP_FORMAT " is wrongly said to be given up", OP_ARGS(&message->op));
	message->saw_given_up = true;
	tally("events", "given up");
	if (rng_percent(50))
		reply(message);
}

static void on_message(void *arg, const fabrt_message_t *incoming)
{
	struct node *node = arg;
	node_enter_callback(node, incoming->rt);
	struct side *side = incoming->peer_data;
	CHECK(side && side->node == node && side->peer.id == incoming->peer.id &&
		      side_is_up(side) && !side->has_left,
	      "host %u gets a message from a peer that is not up", node_host(node));
	CHECK(!side_is_paused(side), "a handler runs for peer %u, which is paused", side->number);
	struct message *message = find_message(side->remote, incoming->method);
	struct operation *op = &message->op;
	order_note_effect(op);
	CHECK(matches(message->payload, incoming->data, incoming->len),
	      OP_FORMAT " arrives with wrong bytes", OP_ARGS(op));
	CHECK((incoming->request.id != 0) == op->kind->is_call &&
		      (incoming->timeout_ms != 0) == (op->options.timeout_ms != 0) &&
		      incoming->timeout_ms <= op->options.timeout_ms,
	      OP_FORMAT " arrives with the wrong request or timeout", OP_ARGS(op));
	if (op->kind->is_call)
		handle_request(side, message, incoming->request);
	node_leave_callback(node, side);
}

int messages_serve(struct node *node)
{
	int rc = 0;
	for (uint32_t method = 0; method < METHODS && rc == 0; method++)
		rc = fabrt_serve(node->rt, method, on_message, node);
	return rc;
}

/* ---- Sending ---- */

static bool is_handled(const struct operation *op)
{
	return op->has_effect;
}

static bool explains_failure(const struct operation *op, int status)
{
	if (status == -EBUSY)
		return op->kind->is_call && op->side->remote->had_max_requests;
	return status == -ENOSYS && message_of(op)->method >= METHODS;
}

static bool is_held(const struct operation *op)
{
	return op->has_effect && !message_of(op)->replied && side_is_up(op->side);
}

static void check_reply(struct operation *op, const fabrt_result_t *result)
{
	const struct message *message = message_of(op);
	if (result->status < 0)
		return;
	CHECK(message->replied, OP_FORMAT " succeeds without a reply", OP_ARGS(op));
	CHECK(operation_is_silent(op) || (result->value == message->code &&
					  matches(message->reply, result->data, result->len)),
	      OP_FORMAT " gets the wrong reply", OP_ARGS(op));
}

static const struct operation_kind send_kind = {
	.name = "send",
	.is_queued = true,
	.is_ordered = true,
	.is_complete = is_handled,
	.explains_failure = explains_failure,
};

static const struct operation_kind call_kind = {
	.name = "call",
	.is_queued = true,
	.is_ordered = true,
	.is_call = true,
	.is_complete = is_handled,
	.explains_failure = explains_failure,
	.may_wait = is_held,
	.check_end = check_reply,
};

static int submit(struct side *side, const struct operation_kind *kind, size_t len)
{
	if (side->messages == METHODS)
		return 0;
	struct message *message = operation_new(sizeof *message, kind, side->node, side);
	message->method = side->messages + (rng_percent(config.mistake_chance) ? METHODS : 0);
	message->payload = (struct payload){pattern_pick(), len};
	TRACE("  has %zu bytes for method %u", len, message->method);
	int rc = (kind->is_call ? fabrt_call : fabrt_send)(
		side->node->rt, side->peer, message->method, copy_outgoing(message->payload), len,
		&message->op.options);
	poison_outgoing(message->payload);
	side->messages += operation_submitted(&message->op, rc);
	if (rc == -EAGAIN)
		side->max_refused = max_u64(side->max_refused, len);
	return rc;
}

void messages_send(struct side *side)
{
	submit(side, &send_kind, choose_length());
}

void messages_call(struct side *side)
{
	submit(side, &call_kind, choose_length());
}

void messages_send_what_fits(struct side *side, size_t len)
{
	CHECK(submit(side, &send_kind, len) != -EAGAIN,
	      "peer %u is writable, but refuses %zu bytes again", side->number, len);
}
