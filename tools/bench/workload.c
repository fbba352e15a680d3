#include "workload.h"

#include "protocol.h"

#include <inttypes.h>
#include <stdlib.h>

static uint32_t method_for(const struct operation *operation)
{
	return operation->compared ? METHOD_COMPARED_MESSAGE : METHOD_MESSAGE;
}

static int submit_call(struct session *session, const struct operation *operation, fabrt_op_t *op)
{
	stamp_put(session->memory, session->plan.size, operation->number);
	return fabrt_call(session->rt, session->peer, method_for(operation), session->memory,
			  session->plan.size, op);
}

static bool check_call(struct session *session, struct operation *operation,
		       const fabrt_result_t *result)
{
	if (result->value != REPLY_OK || result->len != session->plan.size)
		return false;
	if (operation->compared)
		return pattern_holds(result->data, session->memory, result->len, operation->number);
	return stamp_holds(result->data, result->len, operation->number);
}

static int submit_send(struct session *session, const struct operation *operation, fabrt_op_t *op)
{
	stamp_put(session->memory, session->plan.size, operation->number);
	return fabrt_send(session->rt, session->peer, method_for(operation), session->memory,
			  session->plan.size, op);
}

static int submit_atomic(struct session *session, const struct operation *operation, fabrt_op_t *op)
{
	fabrt_atomic_t add = {
		.kind = FABRT_ATOMIC_ADD,
		.width = (uint32_t)session->plan.size,
		.operand = 1,
	};

	(void)operation;
	return fabrt_atomic(session->rt, session->peer, &add, &session->key, 0, op);
}

static uint64_t counter_after(const struct plan *plan, uint64_t additions)
{
	return plan->size == 4 ? (uint32_t)additions : additions;
}

static bool check_atomic(struct session *session, struct operation *operation,
			 const fabrt_result_t *result)
{
	return result->value == counter_after(&session->plan, operation->number);
}

static void stamp_page(const struct plan *plan, unsigned char *page, uint64_t number)
{
	if (plan_is_on_host(plan))
		stamp_put(page, plan->size, number);
}

static int submit_write(struct session *session, const struct operation *operation, fabrt_op_t *op)
{
	uint64_t size = session->plan.size;
	uint64_t offset = operation->slot * size;

	stamp_page(&session->plan, session->memory + offset, operation->number);
	return fabrt_write(session->rt, session->peer, session->memory + offset, size,
			   &session->key, offset, op);
}

static int submit_notify(struct session *session, const struct operation *operation, fabrt_op_t *op)
{
	op->flags |= FABRT_NOTIFY;
	op->notify = notify_value(operation->number, operation->slot);
	return submit_write(session, operation, op);
}

static int submit_read(struct session *session, const struct operation *operation, fabrt_op_t *op)
{
	uint64_t size = session->plan.size;
	uint64_t offset = operation->slot * size;

	/* Spoils what the last read brought, so that this one has to bring it again. */
	stamp_page(&session->plan, session->memory + offset, operation->number);
	return fabrt_read(session->rt, session->peer, session->memory + offset, size, &session->key,
			  offset, op);
}

static bool check_read(struct session *session, struct operation *operation,
		       const fabrt_result_t *result)
{
	uint64_t size = session->plan.size;

	(void)result;
	if (!plan_is_on_host(&session->plan))
		return true;
	struct ends brought = ends_of(session->memory + operation->slot * size, size);
	/* session_compare vouches for a compared read, which then vouches for the timed ones. */
	if (operation->compared)
		operation->expected = brought;
	return ends_equal(brought, operation->expected);
}

static int submit_pages(struct session *session, const struct operation *operation, fabrt_op_t *op)
{
	const struct plan *plan = &session->plan;

	stamp_page(plan, operation->segments[0].addr, operation->number);
	stamp_page(plan, operation->segments[plan->pages - 1].addr, operation->number);
	return fabrt_writev(session->rt, session->peer, operation->segments, plan->pages, op);
}

struct workload_steps workload_steps(enum workload workload)
{
	static const struct workload_steps steps[WORKLOAD_COUNT] = {
		[WORKLOAD_CALL] = {submit_call, check_call},
		[WORKLOAD_SEND] = {submit_send, NULL},
		[WORKLOAD_ATOMIC] = {submit_atomic, check_atomic},
		[WORKLOAD_WRITE] = {submit_write, NULL},
		[WORKLOAD_NOTIFY] = {submit_notify, NULL},
		[WORKLOAD_READ] = {submit_read, check_read},
		[WORKLOAD_PAGES] = {submit_pages, NULL},
	};

	return steps[workload];
}

fabrt_segment_t *workload_scatter(const struct session *session)
{
	const struct plan *plan = &session->plan;
	uint64_t count = plan->window * plan->pages;
	fabrt_segment_t *segments = calloc(count, sizeof *segments);
	uint64_t random = 0;

	for (uint64_t page = 0; segments && page < count; page++) {
		uint64_t place = random_next(&random) % (page + 1);

		segments[page] = segments[place];
		segments[place] = (fabrt_segment_t){
			.mem = session->region,
			.addr = session->memory + page * plan->size,
			.len = plan->size,
			.key = &session->key,
			.offset = page * plan->size,
		};
	}
	return segments;
}

bool workload_check_tally(struct session *session, uint64_t submitted, const struct tally *tally)
{
	const struct plan *plan = &session->plan;
	uint64_t expected = submitted;

	if (plan->workload == WORKLOAD_ATOMIC)
		expected = counter_after(plan, submitted);
	else if (plan_copies_memory(plan) && plan->workload != WORKLOAD_NOTIFY)
		expected = 0;
	if (tally->operations != expected)
		return session_fail(session,
				    "lost or repeated operations: the server counted %" PRIu64
				    ", not %" PRIu64,
				    tally->operations, expected);
	return true;
}
