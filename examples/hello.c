/* A client calls a server for the key to its mailbox, then writes a greeting straight into it.
 * One runtime plays both parts here; examples/rpc and examples/rma are two programs each. */
#include <fabrt/fabrt.h>

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define ASK_FOR_KEY 1

static char mailbox[64];
static const char greeting[] = "hello, fabric";

static int check(int rc)
{
	if (rc < 0)
		errx(EXIT_FAILURE, "%s", fabrt_error());
	return rc;
}

/* The server: a key is plain bytes, so it travels in a reply. */
static void give_key(void *key, const fabrt_message_t *call)
{
	check(fabrt_reply(call->rt, call->request, 0, key, sizeof(fabrt_key_t)));
}

/* The client, last: a write is done once the server can see the data. */
static void on_written(void *arg, const fabrt_result_t *result)
{
	(void)arg;
	if (result->status < 0)
		errx(EXIT_FAILURE, "%s", result->detail);
	printf("the server's mailbox holds \"%s\"\n", mailbox);
	fabrt_stop(result->rt);
}

/* The client, first: the reply to its call has come. */
static void on_key(void *arg, const fabrt_result_t *reply)
{
	(void)arg;
	if (reply->status < 0)
		errx(EXIT_FAILURE, "%s", reply->detail);
	if (reply->len != sizeof(fabrt_key_t))
		errx(EXIT_FAILURE, "the reply is not a key");
	check(fabrt_write(reply->rt, reply->peer, greeting, sizeof greeting, reply->data, 0,
			  &(fabrt_op_t){.done = on_written}));
}

int main(void)
{
	fabrt_t *rt;
	check(fabrt_open(&rt, NULL));

	/* The server lets holders of the key write its mailbox, and listens on any free port. */
	fabrt_region_t region = {
		.addr = mailbox,
		.len = sizeof mailbox,
		.access = FABRT_REMOTE_WRITE,
	};
	fabrt_mem_t mem;
	fabrt_key_t key;
	check(fabrt_register(rt, &region, &mem));
	check(fabrt_key(rt, mem, &key));
	check(fabrt_serve(rt, ASK_FOR_KEY, give_key, &key));
	int port = check(fabrt_listen(rt, "127.0.0.1:0"));

	/* The client need not wait for the connection: its call queues, and would fail with it. */
	char address[32];
	fabrt_peer_t server;
	snprintf(address, sizeof address, "127.0.0.1:%d", port);
	check(fabrt_connect(rt, address, &server, NULL));
	check(fabrt_call(rt, server, ASK_FOR_KEY, NULL, 0, &(fabrt_op_t){.done = on_key}));

	check(fabrt_run(rt));
	check(fabrt_close(rt));
	return EXIT_SUCCESS;
}
