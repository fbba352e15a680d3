#include "client.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

struct question {
	struct loop *loop;
	void *reply;
	size_t len;
};

static void on_answer(void *arg, const fabrt_result_t *result)
{
	struct question *question = arg;

	must_have_succeeded(result);
	if (result->len != question->len)
		die("a reply has %zu bytes, not %zu", result->len, question->len);
	memcpy(question->reply, result->data, result->len);
	loop_stop(question->loop);
}

void client_ask(struct client *client, uint32_t method, void *reply, size_t len)
{
	struct question question = {.loop = &client->loop, .reply = reply, .len = len};
	fabrt_op_t op = {.done = on_answer, .arg = &question};

	must(fabrt_call(client->loop.rt, client->peer, method, NULL, 0, &op));
	loop_run(&client->loop);
}

void client_echo(struct client *client, uint64_t word, fabrt_done_fn done, void *arg)
{
	fabrt_op_t op = {.done = done, .arg = arg};

	must(fabrt_call(client->loop.rt, client->peer, METHOD_ECHO, &word, sizeof word, &op));
}

void must_have_echoed(const fabrt_result_t *result, uint64_t word)
{
	must_have_succeeded(result);
	if (result->len != sizeof word || *(const uint64_t *)result->data != word)
		die("a reply was wrong");
}

static void on_connected(void *loop, const fabrt_result_t *result)
{
	must_have_succeeded(result);
	loop_stop(loop);
}

static void switch_to_new_peer(struct client *client)
{
	fabrt_op_t op = {.done = on_connected, .arg = &client->loop};
	struct clocks unused;
	char address[32];

	snprintf(address, sizeof address, "127.0.0.1:%d", client->server.port);
	must(fabrt_connect(client->loop.rt, address, &client->peer, &op));
	loop_run(&client->loop);
	client_ask(client, METHOD_CLOCKS, &unused, sizeof unused);
}

/* A thousand peers need more than the usual soft limit. */
static void allow_many_fds(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

void client_open(struct client *client, const struct options *options)
{
	allow_many_fds();
	client->options = options;
	client->server = server_start(server_run, options, options->one_core);
	loop_open(&client->loop, options->settings, options->in_epoll);
	for (size_t i = 0; i <= options->idle_peers; i++)
		switch_to_new_peer(client);
}

void client_close(struct client *client)
{
	loop_close(&client->loop);
	server_await_exit(client->server);
}
