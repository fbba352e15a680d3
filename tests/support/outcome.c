#include "outcome.h"

#include <string.h>

#include "loop.h"
#include "scenario.h"

static void check_called_once(void *arg)
{
	const struct outcome *outcome = arg;

	if (outcome->calls == 0 && !outcome->refused)
		fail_at(outcome->made, "its callback never ran");
}

struct outcome *outcome_new_at(struct source_line where, uint32_t flags)
{
	struct outcome *outcome = buffer_new(sizeof(*outcome));

	outcome->made = where;
	outcome->op = (fabrt_op_t){
		.done = outcome_record,
		.arg = outcome,
		.flags = flags,
		.ticket = &outcome->ticket,
	};
	defer(check_called_once, outcome);
	return outcome;
}

static void check_promises(const struct outcome *outcome, const fabrt_result_t *result)
{
	if (outcome->refused)
		fail_at(outcome->made, "it was refused, yet its callback ran");
	if (outcome->calls > 0)
		fail_at(outcome->made, "its callback ran twice");
	if (result->status > 0)
		fail_at(outcome->made, "its status is positive: %d", result->status);
	if (result->status < 0 &&
	    (!result->detail || !result->detail[0] || strchr(result->detail, '\n')))
		fail_at(outcome->made, "%s came without one line of detail",
			status_name(result->status));
	if (result->len > 0 && (uintptr_t)result->data % 8 != 0)
		fail_at(outcome->made, "its reply is not 8-byte aligned");
}

void outcome_record(void *arg, const fabrt_result_t *result)
{
	struct outcome *outcome = arg;

	check_promises(outcome, result);
	outcome->calls++;
	outcome->moment = next_moment();
	outcome->result = *result;
	outcome->result.detail = result->status < 0 ? text_new("%s", result->detail) : "";
	if (result->len > 0)
		outcome->result.data = memcpy(buffer_new(result->len), result->data, result->len);
}

static void fail_if_called(void *arg, const fabrt_result_t *result)
{
	(void)arg;
	cr_assert_fail("a refused operation got a callback: %s", status_name(result->status));
}

const fabrt_op_t *never(void)
{
	static const fabrt_op_t op = {.done = fail_if_called};

	return &op;
}

int await(struct outcome *outcome)
{
	uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS;

	while (outcome->calls == 0)
		turn_before(outcome->made, deadline_ms, WAIT_TIMEOUT_MS);
	return outcome->result.status;
}

int settle(struct outcome *outcome, int rc)
{
	outcome->refused = rc != 0;
	return outcome->refused ? rc : await(outcome);
}

void check_ends(struct source_line where, struct outcome *outcome, int status)
{
	if (await(outcome) != status)
		fail_at(where, "ended with %s, not %s: %s", status_name(outcome->result.status),
			status_name(status), outcome->result.detail);
}
