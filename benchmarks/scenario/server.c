#include "server.h"

#include "options.h"

struct server {
	const struct options *options;
	struct loop loop;
	struct pool pool;
};

static void reply(const fabrt_message_t *message, const void *data, size_t len)
{
	must(fabrt_reply(message->rt, message->request, 0, data, len));
}

static void on_echo(void *arg, const fabrt_message_t *message)
{
	(void)arg;
	reply(message, message->data, message->len);
}

static void on_clocks(void *arg, const fabrt_message_t *message)
{
	struct clocks clocks = {.wall_ns = now_ns(), .cpu_ns = cpu_ns()};

	(void)arg;
	reply(message, &clocks, sizeof clocks);
}

static void on_open_pool(void *arg, const fabrt_message_t *message)
{
	struct server *server = arg;
	struct pool *pool = &server->pool;

	pool_open(pool, message->rt, server->options->pool, SERVER_SEED);
	reply(message, pool->keys, pool->shape.regions * sizeof *pool->keys);
}

static void on_digest(void *arg, const fabrt_message_t *message)
{
	struct server *server = arg;
	uint64_t digest = pool_digest(&server->pool);

	reply(message, &digest, sizeof digest);
}

static void on_event(void *loop, fabrt_event_t event, const fabrt_result_t *result)
{
	(void)result;
	if (event == FABRT_EVENT_PEER_DOWN)
		loop_stop(loop);
}

void server_run(const void *options)
{
	struct server server = {.options = options};

	loop_open(&server.loop, server.options->settings, server.options->in_epoll);
	fabrt_t *rt = server.loop.rt;
	must(fabrt_serve(rt, METHOD_ECHO, on_echo, NULL));
	must(fabrt_serve(rt, METHOD_CLOCKS, on_clocks, NULL));
	must(fabrt_serve(rt, METHOD_OPEN_POOL, on_open_pool, &server));
	must(fabrt_serve(rt, METHOD_DIGEST, on_digest, &server));
	must(fabrt_on_event(rt, on_event, &server.loop));
	server_announce(must(fabrt_listen(rt, "127.0.0.1:0")));
	loop_run(&server.loop);
	loop_close(&server.loop);
}
