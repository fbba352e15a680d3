#include "traffic.h"

#include "../rpc/protocol.h"
#include "../support.h"

#include <stdio.h>

enum {
	IN_FLIGHT = 64,
	CALLS = 200000,
};

static void on_reply(void *arg, const fabrt_result_t *reply);

static void call(struct traffic *traffic)
{
	check(fabrt_call(traffic->rt, traffic->server, KV_GET, "key", sizeof "key",
			 &(fabrt_op_t){.done = on_reply, .arg = traffic}));
	traffic->submitted++;
}

static void on_reply(void *arg, const fabrt_result_t *reply)
{
	struct traffic *traffic = arg;

	check_result(reply);
	traffic->answered++;
	if (traffic->submitted < CALLS)
		call(traffic);
}

void traffic_start(struct traffic *traffic, int argc, char **argv)
{
	const char *address = address_argument(
		argc, argv, "Calls the rpc-server there from inside another event loop.");

	*traffic = (struct traffic){0};
	check(fabrt_open(&traffic->rt, NULL));
	traffic->server = connect_to(traffic->rt, address);
	traffic->started = seconds_now();
	for (int i = 0; i < IN_FLIGHT; i++)
		call(traffic);
}

bool traffic_tick(struct traffic *traffic)
{
	printf("%5.0f ms: %u of %d calls\n", (seconds_now() - traffic->started) * 1000,
	       traffic->answered, CALLS);
	return traffic->answered < CALLS;
}
