/* The examples of embedding. tests/loops has the promises about time. */
#include "program.h"

#include <criterion/criterion.h>

#include <signal.h>
#include <string.h>

static void calls_a_server_between_ticks(const char *example)
{
	static struct program server, client;

	program_start(&server, "RPC_SERVER 127.0.0.1:0");
	program_run(&client, "%s 127.0.0.1:%d", example, program_port(&server));
	program_stop(&server, SIGTERM);
	if (strstr(client.err, "cannot create an io_uring"))
		cr_skip_test("io_uring is forbidden here");
	assert_succeeded(&client);
	assert_printed(&client, "200000 of 200000 calls");
}

Test(loop, epoll_calls_a_server_between_ticks)
{
	calls_a_server_between_ticks("LOOP_EPOLL");
}

Test(loop, uring_calls_a_server_between_ticks)
{
	calls_a_server_between_ticks("LOOP_URING");
}

Test(loop, uv_calls_a_server_between_ticks)
{
	calls_a_server_between_ticks("LOOP_UV");
}

Test(loop, libevent_calls_a_server_between_ticks)
{
	calls_a_server_between_ticks("LOOP_LIBEVENT");
}

Test(loop, glib_calls_a_server_between_ticks)
{
	calls_a_server_between_ticks("LOOP_GLIB");
}

Test(loop, explains_itself_and_says_where_no_server_listens)
{
	static struct program client;

	program_run(&client, "LOOP_EPOLL --help");
	assert_succeeded(&client);
	assert_printed(&client, "rpc-server");
	program_run(&client, "LOOP_EPOLL 127.0.0.1:%d", refusing_port());
	assert_failed(&client, 1, "127.0.0.1");
}
