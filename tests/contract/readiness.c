/* FABRT_WAIT_FOR_READY. */
#include <stdio.h>
#include <sys/socket.h>

#include "harness.h"

static atomic_uint failed_rounds;

static void count_rounds(void *arg, int level, const char *line)
{
	(void)arg;
	(void)level;
	failed_rounds += strstr(line, "waiting for peer") != NULL;
}

static struct outcome *start_waiting(const char *settings, const char *address)
{
	struct outcome *connected = outcome_with(FABRT_WAIT_FOR_READY);

	unsetenv("FABRT_LOG");
	pair.rt = runtime_open(text_new("log=debug %s", settings));
	assert_ok(fabrt_on_log(pair.rt, count_rounds, NULL));
	assert_ok(fabrt_connect(pair.rt, address, &pair.peer, &connected->op));
	return connected;
}

/* Reserves a port for a runtime with reuse_port=1. Until that listens, connects are refused. */
static int reserve_port(void)
{
	int port = 0, fd = loopback_socket(SOCK_STREAM, &port);

	assert_ok(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int)));
	return port;
}

Scenario(readiness, operations_wait_for_a_server_that_starts_late)
{
	const char *address = text_new("127.0.0.1:%d", reserve_port());
	struct outcome *connected = start_waiting("", address);
	struct outcome *called = start_call(METHOD_ECHO, "early", 5), *hasty = outcome_new();

	hasty->op.timeout_ms = 1;
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, NULL, 0, &hasty->op));
	assert_ends(hasty, -ETIMEDOUT);
	assert_equal(hasty->result.in_doubt, 0);
	turn_until(failed_rounds >= 3);
	assert_equal(connected->calls + called->calls, 0);

	cr_assert_gt(fabrt_listen(runtime_open("reuse_port=1"), address), 0);
	assert_ends(connected, 0);
	assert_ends(called, 0);
	assert_bytes(called->result.data, "early", 5);
	assert_equal(journal_count(events_of(pair.rt), FABRT_EVENT_PEER_UP), 1);
	assert_equal(journal_count(events_of(pair.rt), FABRT_EVENT_PEER_DOWN), 0);
}

Scenario(readiness, the_tries_back_off_until_the_timeout_or_a_cancel)
{
	const char *address = text_new("127.0.0.1:%d", refusing_port());
	uint64_t start_ms = now_ms();
	struct outcome *connected = start_waiting("", address);
	struct outcome *queued = start_call(METHOD_ECHO, NULL, 0);

	turn_until(failed_rounds >= 5);
	assert_at_least(now_ms() - start_ms, 10 + 20 + 40 + 80);
	assert_ok(fabrt_cancel(pair.rt, connected->ticket));
	assert_ends(connected, -ECANCELED);
	cr_assert(strstr(connected->result.detail, "nobody listens"), "%s",
		  connected->result.detail);
	assert_ends(queued, -ECANCELED);

	connected = outcome_with(FABRT_WAIT_FOR_READY);
	connected->op.timeout_ms = 100;
	assert_ok(fabrt_connect(pair.rt, address, &pair.peer, &connected->op));
	assert_ends(connected, -ETIMEDOUT);

	connected = outcome_with(FABRT_WAIT_FOR_READY);
	assert_ok(fabrt_connect(pair.rt, address, &pair.peer, &connected->op));
	turn(0);
	runtime_close(pair.rt);
	assert_status(connected->result.status, -ECANCELED);
}

Scenario(readiness, silence_is_tried_again_and_is_fatal_once_the_peer_is_up)
{
	struct target *target = target_start("127.0.0.1:0", NULL);

	target_stop(target);
	struct outcome *connected = start_waiting("peer_timeout_ms=1000", target->address);
	turn_until(failed_rounds >= 1);
	assert_equal(connected->calls, 0);
	target_resume(target);
	assert_ends(connected, 0);

	target_stop(target);
	assert_ends(start_call(METHOD_ECHO, NULL, 0), -EHOSTDOWN);
	target_resume(target);
}

/* Without a progress thread, the client cannot read the welcome before the server has closed. */
Scenario(readiness, a_server_that_ends_between_its_welcome_and_the_link_is_tried_again)
{
	const char *address = text_new("127.0.0.1:%d", reserve_port());

	unsetenv("FABRT_PROGRESS");
	fabrt_t *server = runtime_open("reuse_port=1");
	cr_assert_gt(fabrt_listen(server, address), 0);
	struct outcome *connected = start_waiting("", address);
	struct outcome *called = start_call(METHOD_ECHO, "early", 5);
	for (uint64_t end_ms = now_ms() + WAIT_TIMEOUT_MS; counter(server, "peers.open") == 0;) {
		assert_at_most(now_ms(), end_ms);
		cr_assert_geq(fabrt_step(pair.rt, 0), 0);
		cr_assert_geq(fabrt_step(server, 1), 0);
	}
	runtime_close(server);
	turn_until(failed_rounds >= 2);
	assert_equal(connected->calls, 0);

	cr_assert_gt(fabrt_listen(runtime_open("reuse_port=1"), address), 0);
	assert_ends(connected, 0);
	assert_ends(called, 0);
	assert_bytes(called->result.data, "early", 5);
}

Scenario(readiness, a_full_server_is_tried_again)
{
	fabrt_t *server = runtime_open("max_peers=1"), *first = runtime_open(NULL);
	const char *address = text_new("127.0.0.1:%d", fabrt_listen(server, "127.0.0.1:0"));
	fabrt_peer_t peer = connect_now(first, address);
	struct outcome *connected = start_waiting("", address);

	turn_until(failed_rounds >= 2);
	assert_ok(fabrt_disconnect(first, peer));
	assert_ends(connected, 0);
	assert_echoes(pair.rt, pair.peer);
}

Scenario(readiness, an_unknown_name_is_looked_up_again)
{
	fabrt_t *server = runtime_open(NULL);
	int port = fabrt_listen(server, "127.0.0.1:0");

	replace_file_privately("/etc/nsswitch.conf", "hosts: files\n");
	replace_file_privately("/etc/hosts", "127.0.0.1 localhost\n"); /* verbs looks that up. */
	struct outcome *connected = start_waiting("", text_new("late.invalid:%d", port));
	turn_until(failed_rounds >= 2);
	FILE *file = fopen("/etc/hosts", "we");
	cr_assert(file && fputs("127.0.0.1 late.invalid\n", file) >= 0 && fclose(file) == 0);
	assert_ends(connected, 0);
}

Scenario(readiness, a_wrong_secret_is_not_tried_again_and_other_calls_refuse_the_flag)
{
	fabrt_op_t waiting = *never();
	struct target *target = target_start("127.0.0.1:0", "secret=one");

	assert_ends(start_waiting("secret=another", target->address), -EACCES);
	assert_equal(failed_rounds, 0);

	pair_open();
	waiting.flags = FABRT_WAIT_FOR_READY;
	assert_status(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, NULL, 0, &waiting), -EINVAL);
	assert_status(fabrt_after(pair.rt, 1, &waiting), -EINVAL);
}
