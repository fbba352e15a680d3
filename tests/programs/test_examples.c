#include "program.h"

#include <criterion/criterion.h>

#include <signal.h>
#include <stdlib.h>

static struct program server;
static struct program client;

Test(hello, writes_its_greeting)
{
	program_run(&client, "HELLO");
	assert_succeeded(&client);
	assert_printed(&client, "holds \"hello, fabric\"");
}

Test(hello, says_why_it_cannot_start)
{
	setenv("FABRT_SPIN_US", "often", 1);
	program_run(&client, "HELLO");
	assert_failed(&client, 1, "often");
}

static void serve_two_at_once(const char *service, const char *verdict, int stop_signal)
{
	static struct program other;

	program_start(&server, "%s_SERVER 127.0.0.1:0", service);
	int port = program_port(&server);
	program_start(&other, "%s_CLIENT 127.0.0.1:%d", service, port);
	/* A queue this short has the second client meet -EAGAIN. */
	setenv("FABRT_QUEUE_OPS", "48", 1);
	program_run(&client, "%s_CLIENT 127.0.0.1:%d", service, port);
	program_wait(&other);

	assert_succeeded(&other);
	assert_printed(&other, verdict);
	assert_succeeded(&client);
	assert_printed(&client, verdict);
	program_stop(&server, stop_signal);
}

Test(rpc, serves_two_clients_at_once)
{
	serve_two_at_once("RPC", "verified 100000 keys", SIGINT);
	assert_printed(&client, "calls/s");
}

Test(rma, serves_two_clients_at_once_with_a_secret)
{
	setenv("FABRT_SECRET", "known to both sides", 1);
	serve_two_at_once("RMA", "verified 16 MiB", SIGTERM);
	assert_printed(&client, "MB/s");
}

Test(rpc, turns_away_a_client_with_another_secret)
{
	setenv("FABRT_SECRET", "what the server knows", 1);
	program_start(&server, "RPC_SERVER 127.0.0.1:0");
	setenv("FABRT_SECRET", "what the client guesses", 1);
	program_run(&client, "RPC_CLIENT 127.0.0.1:%d", program_port(&server));
	assert_failed(&client, 1, "secret");
	program_stop(&server, SIGTERM);
}

Test(rma, client_fails_without_a_server)
{
	program_run(&client, "RMA_CLIENT 127.0.0.1:%d", refusing_port());
	assert_failed(&client, 1, "127.0.0.1");
}

Test(rpc, server_needs_an_address)
{
	program_run(&server, "RPC_SERVER");
	assert_failed(&server, 2, "HOST:PORT");
}
