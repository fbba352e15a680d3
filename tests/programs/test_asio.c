/* The C++ example. */
#include "program.h"

#include <criterion/criterion.h>

#include <signal.h>
#include <stdlib.h>

static struct program server, client;

Test(asio, coroutines_call_a_server)
{
	program_start(&server, "RPC_SERVER 127.0.0.1:0");
	program_run(&client, "ASIO_CLIENT 127.0.0.1:%d", program_port(&server));
	program_stop(&server, SIGTERM);
	assert_succeeded(&client);
	assert_printed(&client, "verified 6400 keys");
}

Test(asio, a_refused_submit_and_a_failed_operation_both_throw)
{
	program_start(&server, "RPC_SERVER 127.0.0.1:0");
	program_run(&client, "ASIO_CLIENT no-port");
	assert_failed(&client, 1, "no-port");
	setenv("FABRT_SECRET", "what the client guesses", 1);
	program_run(&client, "ASIO_CLIENT 127.0.0.1:%d", program_port(&server));
	assert_failed(&client, 1, "secret");
	program_stop(&server, SIGTERM);
}

Test(asio, cancellation_ends_the_wait_for_a_server)
{
	program_run(&client, "ASIO_CLIENT 127.0.0.1:%d 1", refusing_port());
	assert_failed(&client, 1, "the connect has been cancelled");
}
