#include "paced.h"

#include "../clock.h"
#include "protocol.h"

#include <errno.h>
#include <stdlib.h>

struct call {
	struct paced *paced;
	uint64_t number;
	uint64_t submitted_ns;
};

static void on_reply(void *arg, const fabrt_result_t *result)
{
	struct call call = *(struct call *)arg;
	struct paced *paced = call.paced;

	free(arg);
	if (!connection_check_echo(paced->connection, result, call.number))
		return;
	latency_add(&paced->latency, now_ns() - call.submitted_ns);
	if (++paced->answered < paced->count)
		return;
	paced->finished_ns = now_ns();
	paced->finished = true;
	loop_stop(&paced->connection->loop);
}

static bool submit(struct paced *paced)
{
	struct connection *connection = paced->connection;
	struct call *call = malloc(sizeof *call);

	if (!call)
		return connection_fail(connection, "out of memory");
	*call = (struct call){paced, paced->submitted++, now_ns()};
	int rc = fabrt_call(connection->loop.rt, connection->peer, METHOD_ECHO, &call->number,
			    sizeof call->number, &(fabrt_op_t){.done = on_reply, .arg = call});
	if (rc == 0)
		return true;
	free(call);
	/* A call that waited for room in the queue would no longer be made at the fixed rate. */
	return connection_fail(connection, "%s%s", fabrt_error(),
			       rc == -EAGAIN ? "; lower --call-rate or --window" : "");
}

static void on_due(void *arg, const fabrt_result_t *result);

/* Due times count from the start of the run, so one late call does not delay the later calls. */
static void schedule_next(struct paced *paced)
{
	uint64_t due_us = (uint64_t)((double)(paced->submitted + 1) * 1e6 / (double)paced->rate);
	uint64_t elapsed_us = (now_ns() - paced->started_ns) / 1000;

	if (fabrt_after(paced->connection->loop.rt, due_us > elapsed_us ? due_us - elapsed_us : 0,
			&(fabrt_op_t){.done = on_due, .arg = paced}) < 0)
		connection_fail(paced->connection, "%s", fabrt_error());
}

static void on_due(void *arg, const fabrt_result_t *result)
{
	struct paced *paced = arg;

	(void)result;
	if (!paced->connection->failed && submit(paced) && paced->submitted < paced->count)
		schedule_next(paced);
}

uint64_t paced_calls_in(const struct paced *paced, uint64_t microseconds)
{
	uint64_t calls = (uint64_t)((double)microseconds * (double)paced->rate / 1e6);

	return calls ? calls : 1;
}

bool paced_run(struct paced *paced, uint64_t count)
{
	*paced = (struct paced){
		.connection = paced->connection,
		.rate = paced->rate,
		.count = count,
		.started_ns = now_ns(),
	};
	schedule_next(paced);
	return connection_wait(paced->connection, &paced->finished);
}
