#include "waiting.h"

#include "service.h"
#include "support.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void on_ended(void *arg, const fabrt_result_t *result)
{
	struct future *future = arg;

	future->ended = true;
	future->status = result->status;
	future->value = result->value;
	if (result->status < 0)
		snprintf(future->why, sizeof future->why, "%s", result->detail);
}

static void on_reply(void *arg, const fabrt_result_t *result)
{
	struct future *future = arg;

	on_ended(future, result);
	if (result->status < 0)
		return;
	if (result->value != REPLY_OK) {
		future->status = -EREMOTEIO;
		snprintf(future->why, sizeof future->why, "the server says: %.*s", (int)result->len,
			 result->len ? (const char *)result->data : "");
	} else if (result->len != future->reply_len) {
		future->status = -ENOSYS;
		snprintf(future->why, sizeof future->why, "the reply has the wrong length");
	} else if (result->len > 0) {
		memcpy(future->reply, result->data, result->len);
	}
}

fabrt_op_t *into(struct future *future)
{
	*future = (struct future){
		.op = {.done = on_ended, .arg = future, .ticket = &future->ticket},
	};
	return &future->op;
}

fabrt_op_t *reply_into(struct future *future, void *reply, size_t len)
{
	into(future)->done = on_reply;
	future->reply = reply;
	future->reply_len = len;
	return &future->op;
}

int await_status(fabrt_t *rt, struct future *future)
{
	while (!future->ended)
		check(fabrt_step(rt, -1));
	return future->status;
}

static const char *advice_for(int status)
{
	switch (status) {
	case -ENOSYS:
		return "\nIs that the port of another service?";
	case -ECANCELED: /* A fenced operation, after an earlier operation has failed. */
	case -ENOTCONN:
	case -ESHUTDOWN:
	case -ECONNRESET:
	case -EHOSTDOWN:
		return "\nThe server has stopped or has dropped this client: see its output.";
	default:
		return "";
	}
}

void submitted(int rc)
{
	if (rc < 0)
		errx(EXIT_FAILURE, "%s%s", fabrt_error(), advice_for(rc));
}

uint64_t await(fabrt_t *rt, struct future *future)
{
	if (await_status(rt, future) < 0)
		errx(EXIT_FAILURE, "%s%s", future->why, advice_for(future->status));
	return future->value;
}

void await_time(fabrt_t *rt, uint64_t microseconds)
{
	struct future passed;

	check(fabrt_after(rt, microseconds, into(&passed)));
	await(rt, &passed);
}

void await_readable(fabrt_t *rt, int fd)
{
	struct future readable;

	check(fabrt_ready(rt, fd, POLLIN, into(&readable)));
	await(rt, &readable);
}

void await_enter(fabrt_t *rt)
{
	char typed;

	do
		await_readable(rt, STDIN_FILENO);
	while (read(STDIN_FILENO, &typed, 1) == 1 && typed != '\n');
}

fabrt_peer_t await_server(fabrt_t *rt, const char *address, const char *program)
{
	struct future up;
	fabrt_peer_t server;

	check(fabrt_connect(rt, address, &server, into(&up)));
	if (await_status(rt, &up) == -ECONNREFUSED)
		errx(EXIT_FAILURE, "%s\nStart %s there first.", up.why, program);
	await(rt, &up);
	return server;
}
