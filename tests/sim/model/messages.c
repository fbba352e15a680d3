#include "model/messages.h"

#include <string.h>

#include "core/arena.h"
#include "core/dice.h"
#include "core/report.h"
#include "core/tally.h"
#include "model/actions.h"
#include "model/order.h"
#include "model/pattern.h"

enum {
	METHODS = 160
};

struct payload {
	const uint8_t *bytes;
	size_t len;
};

struct letter {
	struct job job;
	uint32_t method; /* from METHODS on, nobody serves it */
	struct payload payload;

	struct list in_held;
	fabrt_request_t request;
	bool heard_given_up;
	moment_t replied;
	uint32_t code;
	struct payload reply;
};

static const struct job_kind send_kind, call_kind;

static struct letter *letter_of(const struct job *job)
{
	return container_of(job, struct letter, job);
}

/* The library gets a copy that is spoilt after the call, to show whether it has made its own. */
static uint8_t outgoing[PLAN_MOST_BYTES];

static const void *stage(struct payload payload)
{
	return memcpy(outgoing, payload.bytes, payload.len);
}

static void spoil(struct payload payload)
{
	memset(outgoing, POISON, payload.len);
}

static bool matches(struct payload payload, const void *data, size_t len)
{
	return len == payload.len && (uintptr_t)data % 8 == 0 &&
	       (len == 0 || memcmp(data, payload.bytes, len) == 0);
}

/* ---- Replying ---- */

static void check_reply_result(struct letter *letter, int rc)
{
	struct side *side = letter->job.side->twin;
	CHECK(rc == 0 || rc == -ENOENT, "the reply to " JOB " gets %s", JOB_OF(&letter->job),
	      status_name(rc));
	side_note_result(side, rc == 0 ? 0 : -ENOTCONN);
	if (rc == 0)
		letter->replied = moment_next();
	if (dice_percent(10))
		CHECK(fabrt_reply(side->node->rt, letter->request, 0, NULL, 0) == -ENOENT,
		      JOB " can be answered twice", JOB_OF(&letter->job));
}

static void reply(struct letter *letter)
{
	struct side *side = letter->job.side->twin;
	letter->code = (uint32_t)dice_throw();
	letter->reply.bytes = pattern_pick();
	letter->reply.len = plan_length();
	int rc = fabrt_reply(side->node->rt, letter->request, letter->code, stage(letter->reply),
			     letter->reply.len);
	spoil(letter->reply);
	TRACE("host %u answers " JOB " with %zu bytes: %s", side->host, JOB_OF(&letter->job),
	      letter->reply.len, status_name(rc));
	tally("reply", status_name(rc));
	if (node_explains_refusal(side->node, rc))
		return;
	check_reply_result(letter, rc);
	list_remove(&letter->in_held);
	side->requests--;
}

bool messages_reply_later(struct node *node)
{
	if (list_empty(&node->held))
		return false;
	reply(container_of(dice_percent(50) ? node->held.next : node->held.prev, struct letter,
			   in_held));
	return true;
}

void messages_check_replies_arrived(const struct side *side, moment_t moment)
{
	const struct list *calls = &side->twin->jobs;
	for (struct list *node = calls->next; node != calls; node = node->next) {
		const struct job *job = job_in_side(node);
		if (!job->kind->is_call || job->ended || job_is_silent(job) || job_is_given_up(job))
			continue;
		CHECK(!letter_of(job)->replied || letter_of(job)->replied > moment,
		      "a flush succeeds before the reply to " JOB " has arrived", JOB_OF(job));
	}
}

/* ---- Handling ---- */

static struct letter *find_letter(struct side *from, uint32_t method)
{
	list_each (node, &from->jobs) {
		struct job *job = job_in_side(node);
		bool is_letter = job->kind == &send_kind || job->kind == &call_kind;
		if (is_letter && letter_of(job)->method == method)
			return letter_of(job);
	}
	report_failure("peer %u has sent no message with method %u", from->number, method);
}

static void take_request(struct side *side, struct letter *letter, fabrt_request_t request)
{
	unsigned max_requests = side->node->host->max_requests;
	CHECK(!max_requests || side->requests < max_requests, "peer %u exceeds max_requests",
	      side->number);
	letter->request = request;
	CHECK(fabrt_request_attach(side->node->rt, request, letter) == 0, JOB " takes no argument",
	      JOB_OF(&letter->job));
	list_append(&side->node->held, &letter->in_held);
	side->requests++;
	if (actions_are_over() || !dice_percent(plan.hold_chance))
		reply(letter);
	side->had_max_requests |= max_requests && side->requests == max_requests;
}

void messages_check_given_up(struct side *side, const fabrt_result_t *result)
{
	struct letter *letter = result->op_arg;
	CHECK(letter && letter->job.side == side->twin && letter->request.id == result->request.id,
	      "peer %u gives up a call that it has not made", side->number);
	CHECK(job_is_given_up(&letter->job) && !letter->replied && !letter->heard_given_up &&
		      (result->status == -ECANCELED || result->status == -ETIMEDOUT),
	      JOB " is wrongly said to be given up", JOB_OF(&letter->job));
	letter->heard_given_up = true;
	tally("events", "given up");
	if (dice_percent(50))
		reply(letter);
}

static void on_message(void *arg, const fabrt_message_t *message)
{
	struct node *node = arg;
	node_enter_callback(node, message->rt);
	struct side *side = message->peer_data;
	CHECK(side && side->node == node && side->peer.id == message->peer.id && side_is_up(side) &&
		      !side->has_left,
	      "host %u gets a message from a peer that is not up", node_host(node));
	struct letter *letter = find_letter(side->twin, message->method);
	struct job *job = &letter->job;
	order_note_effect(job);
	CHECK(matches(letter->payload, message->data, message->len),
	      JOB " arrives with wrong bytes", JOB_OF(job));
	CHECK((message->request.id != 0) == job->kind->is_call &&
		      (message->timeout_ms != 0) == (job->options.timeout_ms != 0) &&
		      message->timeout_ms <= job->options.timeout_ms,
	      JOB " arrives with the wrong request or timeout", JOB_OF(job));
	if (job->kind->is_call)
		take_request(side, letter, message->request);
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

static bool is_handled(const struct job *job)
{
	return job->has_effect;
}

static bool explains_failure(const struct job *job, int status)
{
	if (status == -EBUSY)
		return job->kind->is_call && job->side->twin->had_max_requests;
	return status == -ENOSYS && letter_of(job)->method >= METHODS;
}

static bool is_held(const struct job *job)
{
	return job->has_effect && !letter_of(job)->replied && side_is_up(job->side);
}

static void check_reply(struct job *job, const fabrt_result_t *result)
{
	const struct letter *letter = letter_of(job);
	if (result->status < 0)
		return;
	CHECK(letter->replied, JOB " succeeds without a reply", JOB_OF(job));
	CHECK(job_is_silent(job) || (result->value == letter->code &&
				     matches(letter->reply, result->data, result->len)),
	      JOB " gets the wrong reply", JOB_OF(job));
}

static const struct job_kind send_kind = {
	.name = "send",
	.is_queued = true,
	.is_ordered = true,
	.is_complete = is_handled,
	.explains_failure = explains_failure,
};

static const struct job_kind call_kind = {
	.name = "call",
	.is_queued = true,
	.is_ordered = true,
	.is_call = true,
	.is_complete = is_handled,
	.explains_failure = explains_failure,
	.may_wait = is_held,
	.check_end = check_reply,
};

static int submit(struct side *side, const struct job_kind *kind, size_t len)
{
	if (side->messages == METHODS)
		return 0;
	struct letter *letter = job_new(sizeof *letter, kind, side->node, side);
	letter->method = side->messages + (dice_percent(plan.mistake_chance) ? METHODS : 0);
	letter->payload = (struct payload){pattern_pick(), len};
	TRACE("  has %zu bytes for method %u", len, letter->method);
	int rc = (kind->is_call ? fabrt_call : fabrt_send)(side->node->rt, side->peer,
							   letter->method, stage(letter->payload),
							   len, &letter->job.options);
	spoil(letter->payload);
	side->messages += job_submitted(&letter->job, rc);
	if (rc == -EAGAIN)
		side->longest_refused = max_u64(side->longest_refused, len);
	return rc;
}

void messages_send(struct side *side)
{
	submit(side, &send_kind, plan_length());
}

void messages_call(struct side *side)
{
	submit(side, &call_kind, plan_length());
}

void messages_send_what_fits(struct side *side, size_t len)
{
	CHECK(submit(side, &send_kind, len) != -EAGAIN,
	      "peer %u is writable, but refuses %zu bytes again", side->number, len);
}
