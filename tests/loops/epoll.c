/* The examples' epoll loop as a host. */
#include "../../examples/loops/epoll_loop.h"
#include "host.h"

static struct epoll_loop loop;

static void open_loop(void)
{
	assert_ok(epoll_loop_open(&loop));
}

static void close_loop(void)
{
	epoll_loop_close(&loop);
}

static void attach(fabrt_t *rt)
{
	assert_ok(epoll_loop_attach(&loop, rt));
}

static void detach(void)
{
	assert_ok(epoll_loop_detach(&loop));
}

static void after(unsigned delay_ms, void (*fn)(void))
{
	assert_ok(epoll_loop_after(&loop, delay_ms, fn));
}

static void iterate(void)
{
	assert_ok(epoll_loop_iterate(&loop));
}

const struct host epoll_host = {open_loop, close_loop, attach, detach, after, iterate};
