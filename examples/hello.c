/* A client asks a server for the key of a buffer, and then writes a string directly into that
 * buffer. Here one runtime is both client and server; examples/rpc and examples/rma have separate
 * programs. */
#include <fabrt/fabrt.h>

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define ASK_FOR_KEY 1

static char mailbox[64];
static const char text[] = "hello, fabric";

static int check(int rc)
{
	if (rc < 0)
		errx(EXIT_FAILURE, "%s", fabrt_error());
	return rc;
}

/* The server's handler. A key is plain bytes, so it can be sent in a reply. */
static void reply_with_key(void *key, const fabrt_message_t *call)
{
	check(fabrt_reply(call->rt, call->request, 0, key, sizeof(fabrt_key_t)));
}

/* The client's second callback. A write completes once the server can see the data. */
static void on_written(void *arg, const fabrt_result_t *result)
{
	(void)arg;
	if (result->status < 0)
		errx(EXIT_FAILURE, "%s", result->detail);
	printf("the server's mailbox holds \"%s\"\n", mailbox);
	fabrt_stop(result->rt);
}

/* The client's first callback, which gets the reply to its call. */
static void on_key(void *arg, const fabrt_result_t *reply)
{
	(void)arg;
	if (reply->status < 0)
		errx(EXIT_FAILURE, "%s", reply->detail);
	if (reply->len != sizeof(fabrt_key_t))
		errx(EXIT_FAILURE, "the reply is not a key");
	check(fabrt_write(reply->rt, reply->peer, text, sizeof text, reply->data, 0,
			  &(fabrt_op_t){.done = on_written}));
}

int main(void)
{
	fabrt_t *rt;
	check(fabrt_open(&rt, NULL));

	/* The server lets holders of the key write to the mailbox, and listens on a free port. */
	fabrt_region_t region = {
		.addr = mailbox,
		.len = sizeof mailbox,
		.access = FABRT_REMOTE_WRITE,
	};
	fabrt_mem_t mem;
	fabrt_key_t key;
	check(fabrt_register(rt, &region, &mem));
	check(fabrt_key(rt, mem, &key));
	check(fabrt_serve(rt, ASK_FOR_KEY, reply_with_key, &key));
	int port = check(fabrt_listen(rt, "127.0.0.1:0"));

	/* The client need not wait for the connection. The call is queued until the peer is up, and
	 * fails if the connection fails. */
	char address[32];
	fabrt_peer_t server;
	snprintf(address, sizeof address, "127.0.0.1:%d", port);
	check(fabrt_connect(rt, address, &server, NULL));
	check(fabrt_call(rt, server, ASK_FOR_KEY, NULL, 0, &(fabrt_op_t){.done = on_key}));

	check(fabrt_run(rt));
	check(fabrt_close(rt));
	return EXIT_SUCCESS;
}
