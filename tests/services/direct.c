#include "direct.h"

#include <criterion/criterion.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>

struct direct direct_open(int port)
{
	struct direct direct;
	char address[32];

	snprintf(address, sizeof address, "127.0.0.1:%d", port);
	cr_assert_eq(fabrt_open(&direct.rt, NULL), 0, "%s", fabrt_error());
	direct.server = await_server(direct.rt, address, "the server");
	return direct;
}

static void submit(struct direct direct, uint32_t method, const void *data, size_t len,
		   struct future *call)
{
	submitted(
		fabrt_call(direct.rt, direct.server, method, data, len, reply_into(call, NULL, 0)));
}

void assert_accepts(struct direct direct, uint32_t method, const void *data, size_t len)
{
	struct future call;

	submit(direct, method, data, len, &call);
	cr_assert_eq(await_status(direct.rt, &call), 0, "%s", call.why);
}

void assert_refuses(struct direct direct, uint32_t method, const void *data, size_t len,
		    const char *why)
{
	struct future call;

	submit(direct, method, data, len, &call);
	assert_refused(direct, &call, why);
}

void assert_refused(struct direct direct, struct future *call, const char *why)
{
	cr_assert(await_status(direct.rt, call) == -EREMOTEIO && strstr(call->why, why),
		  "expected \"%s\", not status %d: %s", why, call->status, call->why);
}
