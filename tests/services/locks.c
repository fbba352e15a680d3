#include "../../examples/locks/protocol.h"
#include "direct.h"
#include "steps.h"

#include <criterion/criterion.h>

#include <endian.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define CLIENT "LOCKS_CLIENT 127.0.0.1:%d "

static struct program server, holder, other;
static int port, keyboard;

static void start_server(void)
{
	keyboard = attach_keyboard();
	program_start(&server, "LOCKS_SERVER 127.0.0.1:0");
	port = program_port(&server);
}

TestSuite(locks, .init = start_server);

static void hold(const char *options)
{
	program_start(&holder, CLIENT "update jobs --step%s", port, options);
	await_printed(&holder, "holding the lock");
}

static void assert_shows(const char *name, const char *text)
{
	program_start(&other, CLIENT "show %s", port, name);
	assert_finishes(&other, text);
}

Test(locks, lose_no_update_and_no_count_among_many_clients)
{
	static struct program updaters[4], counters[2];

	/* The clients queue behind a holder, so that they are sure to contend. */
	hold("");
	for (size_t i = 0; i < 4; i++)
		program_start(&updaters[i], CLIENT "update jobs --times 250", port);
	for (size_t i = 0; i < 2; i++)
		program_start(&counters[i], CLIENT "count jobs --times 500", port);
	for (size_t i = 0; i < 4; i++)
		await_printed(&updaters[i], "waiting for client 1\n");
	close(keyboard);

	assert_finishes(&holder, "total 1\n");
	for (size_t i = 0; i < 4; i++)
		assert_finishes(&updaters[i], "total ");
	for (size_t i = 0; i < 2; i++)
		assert_finishes(&counters[i], "counter ");
	assert_shows("jobs", "counter 1000, total 1001,");
	assert_shows("others", "counter 0, total 0,");
	program_stop(&server, SIGTERM);
}

Test(locks, free_the_lock_of_a_killed_holder_and_discard_its_write)
{
	program_run(&other, CLIENT "update jobs --times 5", port);
	hold("");
	press_enter(keyboard);
	await_printed(&holder, "writing the record");
	program_start(&other, CLIENT "update jobs", port);
	await_printed(&other, "waiting for client 2\n");

	program_kill(&holder);
	assert_finishes(&other, "total 6\n");
	program_stop(&server, SIGTERM);
	assert_printed(&server, "freed the lock of jobs, which client 2 held\n");
}

Test(locks, leave_a_lock_held_when_a_waiter_is_killed)
{
	hold("");
	program_start(&other, CLIENT "update jobs", port);
	await_printed(&other, "waiting for client 1\n");
	program_kill(&other);

	program_start(&other, CLIENT "update jobs", port);
	await_printed(&other, "waiting for client 1\n");
	close(keyboard);
	assert_finishes(&holder, "total 1\n");
	assert_finishes(&other, "total 2\n");
	program_stop(&server, SIGTERM);
}

Test(locks, let_a_stopped_holder_write_nothing_once_it_has_lost_the_lock)
{
	hold(" --lease-ms 1000");
	freeze(&holder);
	/* An odd number, so that the current record is the one at which the holder aims. */
	program_start(&other, CLIENT "update jobs --times 3", port);
	assert_finishes(&other, "total 3\n");

	close(keyboard);
	thaw(&holder);
	program_wait(&holder);
	assert_failed(&holder, 1, "dropped this client");
	assert_shows("jobs", "total 3, last updated by client 2\n");
	program_stop(&server, SIGTERM);
}

Test(locks, drain_lets_the_holder_commit_and_turns_the_others_away)
{
	hold("");
	program_start(&other, CLIENT "update jobs", port);
	await_printed(&other, "waiting for client 1\n");
	start_drain(&server);

	program_wait(&other);
	assert_failed(&other, 1, "shutting down");
	program_run(&other, CLIENT "show jobs", port);
	assert_failed(&other, 1, "Start locks-server");
	close(keyboard);
	assert_finishes(&holder, "total 1\n");
	assert_finishes(&server, "draining\ndrained\n");
}

Test(locks, a_second_signal_ends_the_wait_for_a_holder)
{
	hold("");
	start_drain(&server);
	program_stop(&server, SIGTERM);
	assert_printed(&server, "dropping the clients that remain\n");

	close(keyboard);
	program_wait(&holder);
	assert_failed(&holder, 1, "server has stopped");
}

Test(locks, refuse_a_request_without_a_name_or_a_lease)
{
	struct direct direct = direct_open(port);
	struct open_request request = {.name = "jobs"};

	assert_refuses(direct, LOCKS_OPEN, NULL, 0, "a name and a lease");
	assert_refuses(direct, LOCKS_OPEN, &request, sizeof request, "a name and a lease");
	request.lease_ms = htole32(1000);
	memset(request.name, 'x', sizeof request.name);
	assert_refuses(direct, LOCKS_OPEN, &request, sizeof request, "a name and a lease");
	fabrt_close(direct.rt);
	program_stop(&server, SIGTERM);
}
