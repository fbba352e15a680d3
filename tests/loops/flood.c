#include "flood.h"

#include "harness.h"

static unsigned replies, replies_past_mark;
static uint64_t mark_us = UINT64_MAX;

static void on_reply(void *arg, const fabrt_result_t *reply);

static int call(void)
{
	return fabrt_call(pair.rt, pair.peer, METHOD_ECHO, "ping", 4,
			  &(fabrt_op_t){.done = on_reply});
}

static void on_reply(void *arg, const fabrt_result_t *reply)
{
	uint64_t start_us = now_us();

	(void)arg;
	if (reply->status == -ECANCELED)
		return;
	int rc = call();
	if (rc == -ESHUTDOWN)
		return;
	assert_ok(reply->status);
	assert_ok(rc);
	replies++;
	replies_past_mark += start_us > mark_us;
	while (now_us() < start_us + FLOOD_WORK_US)
		continue;
}

void flood_start(void)
{
	for (int i = 0; i < FLOOD_CALLS; i++)
		assert_ok(call());
}

unsigned flood_replies(void)
{
	return replies;
}

void flood_mark(uint64_t moment_us)
{
	mark_us = moment_us;
	replies_past_mark = 0;
}

unsigned flood_replies_past_mark(void)
{
	return replies_past_mark;
}
