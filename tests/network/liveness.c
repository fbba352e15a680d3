/* Live peers that are hard to hear: behind a slow cable, a slow callback or a firewall. */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cables.h"
#include "harness.h"

#define TIMEOUT "peer_timeout_ms=1000"
/* One piece of a tcp transfer, which takes two timeouts on a slow cable. */
#define PIECE (512 * KIB)

enum {
	TIMEOUT_MS = 1000,
	SLOW_CALLBACK_MS = 250,
	SLOW_CALLBACKS = 8,
};

static const struct cable_shape slow_cable = {.bits_per_second = 2 * MBIT};

static void assert_nothing_went_down(void)
{
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 0);
	assert_equal(journal_count(pair.events, FABRT_EVENT_RAIL_DOWN), 0);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN), 0);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_RAIL_DOWN), 0);
}

/* ---- Slow cables ---- */

static void assert_write_ends(size_t len)
{
	const uint8_t *data = pattern_new(len, 1);

	assert_ok(write_now(data, len, pair.key, 0));
	assert_bytes(pair.target_memory, data, len);
	assert_nothing_went_down();
}

Scenario(slow_cable, a_write_may_take_longer_than_the_timeout)
{
	pair_open_shaped(1, slow_cable, TIMEOUT);
	assert_write_ends(PIECE);
}

Scenario(slow_cable, a_read_may_take_longer_than_the_timeout)
{
	uint8_t *fetched = buffer_new(PIECE);

	pair_open_shaped(1, slow_cable, TIMEOUT);
	pattern_fill(pair.target_memory, PIECE, 1);
	assert_ok(read_now(fetched, PIECE, pair.key, 0));
	assert_bytes(fetched, pair.target_memory, PIECE);
	assert_nothing_went_down();
}

/* With TIMEOUT, a link fails after 187 ms without progress, which a relay that a busy machine does
 * not run can cause. A third of the rate and three times the timeout keep the same congestion. */
Scenario(slow_cable, no_congested_link_fails)
{
	pair_open_shaped(2, (struct cable_shape){.bits_per_second = 2 * MBIT / 3},
			 "peer_timeout_ms=3000 nics=cable0+cable1");
	assert_write_ends(2 * PIECE);
}

/* Such a link has no byte counts, so a process that a busy machine does not run looks like a silent
 * link. A slower cable and a longer timeout keep the congestion, and leave room for that. */
Scenario(slow_cable, no_congested_connectionless_link_fails)
{
	pair_open_shaped(2, (struct cable_shape){.bits_per_second = 2 * MBIT / 3},
			 "peer_timeout_ms=6000 nics=cable0+cable1 endpoint=rdm");
	assert_write_ends(2 * PIECE);
}

/* Aborts the connection on both sides, as the kernel does when TCP keepalive gets no answer. */
static void abort_control_connection(void)
{
	for (int fd = 0; fd < 1024; fd++) {
		struct sockaddr_in remote = {0};

		if (getpeername(fd, (struct sockaddr *)&remote, &(socklen_t){sizeof(remote)}) ==
			    0 &&
		    remote.sin_family == AF_INET &&
		    ntohs(remote.sin_port) == pair.target->shared->port)
			assert_ok(connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC},
					  sizeof(struct sockaddr)));
	}
}

Scenario(slow_cable, a_busy_link_outlives_the_control_connection)
{
	const uint8_t *data = pattern_new(PIECE, 1);
	struct outcome *wrote;

	pair_open_shaped(1, slow_cable, TIMEOUT);
	wrote = start_write(data, PIECE, pair.key, 0);
	turn_until(cable_bytes_sent(0) > PIECE / 8);
	abort_control_connection();
	turn_until(!has_control_connection());
	assert_ends(wrote, 0);
	assert_bytes(pair.target_memory, data, PIECE);
	assert_nothing_went_down();
}

/* The target's kernel acknowledges each send, and some are always on their way. */
Scenario(slow_cable, sends_that_a_kernel_takes_hide_no_stopped_peer)
{
	unsigned sends = 0;

	pair_open_shaped(1, (struct cable_shape){.round_trip_ms = 50}, TIMEOUT);
	target_stop(pair.target);
	while (fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, NULL) == 0) {
		assert_at_most(++sends, 2 * TIMEOUT_MS / 20);
		turn_for_ms(20);
	}
	assert_status(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, -EHOSTDOWN);
	target_resume(pair.target);
}

/* ---- Slow callbacks ---- */

static unsigned slow_callbacks;

static void run_slowly(void)
{
	if (slow_callbacks++ < SLOW_CALLBACKS)
		usleep(SLOW_CALLBACK_MS * 1000);
}

static void echo_slowly(void *arg, const fabrt_message_t *message)
{
	(void)arg;
	run_slowly();
	if (message->request.id)
		assert_ok(fabrt_reply(message->rt, message->request, 0, NULL, 0));
}

static void repost_slowly(void *arg, const fabrt_result_t *result)
{
	run_slowly();
	if (slow_callbacks < SLOW_CALLBACKS)
		assert_ok(fabrt_post(result->rt, repost_slowly, arg));
}

static size_t held_calls;

static void hold(void *arg, const fabrt_message_t *message)
{
	(void)arg;
	(void)message;
	held_calls++;
}

/* Opens the pair, with room for the fds of many connections. */
static void open_pair(const char *provider, fabrt_handler_fn handler)
{
	struct rlimit limit;

	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}));
	use_provider(provider);
	pair_open_with(NULL, TIMEOUT);
	assert_ok(fabrt_serve(pair.rt, METHOD_ECHO, handler, NULL));
}

/* Makes the target call this process, and so wait for it, on each of `count` new connections. */
static void have_target_call(size_t count)
{
	fabrt_peer_t *peers = buffer_new(count * sizeof(*peers));

	for (size_t i = 0; i < count; i++)
		peers[i] = connect_now(pair.rt, pair.target->address);
	for (size_t i = 0; i < count; i++)
		assert_ok(fabrt_send(pair.rt, peers[i], METHOD_CALL_BACK, NULL, 0, NULL));
}

static void assert_slow_handlers_drop_nobody(const char *provider, size_t peers)
{
	open_pair(provider, echo_slowly);
	have_target_call(peers);
	turn_until(slow_callbacks == peers || journal_count(pair.events, FABRT_EVENT_PEER_DOWN));
	assert_nothing_went_down();
}

Scenario(slow_callbacks, handlers_leave_no_local_peer_unanswered)
{
	assert_slow_handlers_drop_nobody("local", 16);
}

/* There are several times as many peers as one poll reads completions. */
Scenario(slow_callbacks, handlers_leave_no_tcp_peer_unanswered)
{
	assert_slow_handlers_drop_nobody("tcp", 300);
}

Scenario(slow_callbacks, posted_tasks_leave_no_peer_unanswered)
{
	open_pair("tcp", hold);
	have_target_call(300);
	turn_until(held_calls == 300);
	assert_ok(fabrt_post(pair.rt, repost_slowly, NULL));
	turn_until(slow_callbacks == SLOW_CALLBACKS);
	assert_nothing_went_down();
}

Scenario(slow_callbacks, the_last_messages_of_one_peer_leave_no_other_unanswered)
{
	fabrt_t *sender;
	fabrt_peer_t peer;
	int port;

	open_pair("tcp", hold);
	have_target_call(1);
	turn_until(held_calls == 1);
	assert_ok(fabrt_serve(pair.rt, METHOD_NOTE, echo_slowly, NULL));
	port = fabrt_listen(pair.rt, "127.0.0.1:0");
	sender = runtime_open(NULL);
	peer = connect_now(sender, text_new("127.0.0.1:%d", port));
	for (unsigned i = 0; i < SLOW_CALLBACKS; i++)
		assert_ok(fabrt_send(sender, peer, METHOD_NOTE, NULL, 0, NULL));
	turn_until(slow_callbacks > 0);
	runtime_close(sender);

	await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
	assert_equal(slow_callbacks, SLOW_CALLBACKS);
	assert_echoes(pair.rt, pair.peer);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN), 0);
}

/* The next two scenarios count callbacks instead of measuring time. */
enum {
	SOCKET_PEERS = 64,
	MAX_CATCH_UP_MS = 250,
	OVERRUN_MS = 20, /* longer than a time slice, even on the coarse clock */
};

static size_t overruns;

static void overrun_until_accepted(void *arg, const fabrt_message_t *message)
{
	(void)arg;
	(void)message;
	if (journal_count(pair.events, FABRT_EVENT_PEER_UP) > 1 + SOCKET_PEERS)
		return;
	overruns++;
	usleep(OVERRUN_MS * 1000);
}

Scenario(slow_callbacks, a_new_socket_peer_does_not_wait_for_the_queued_handlers)
{
	fabrt_t *dialler;
	int port;

	use_provider("socket");
	pair_open();
	dialler = runtime_open(NULL);
	port = fabrt_listen(pair.rt, "127.0.0.1:0");
	assert_ok(fabrt_serve(pair.rt, METHOD_ECHO, overrun_until_accepted, NULL));
	have_target_call(SOCKET_PEERS);
	turn_until(overruns > 1);
	connect_now(dialler, text_new("127.0.0.1:%d", port));
	await_item(pair.events, FABRT_EVENT_PEER_UP, 1 + SOCKET_PEERS);
	assert_at_most(overruns, SOCKET_PEERS - 1);
}

static void overrun_when_connected(void *arg, const fabrt_result_t *result)
{
	outcome_record(arg, result);
	overruns++;
	usleep(OVERRUN_MS * 1000);
}

/* Each poll of a step may run a callback. A step has several polls, and after a stall it also polls
 * for up to MAX_CATCH_UP_MS. */
Scenario(slow_callbacks, socket_connects_end_a_few_in_each_step)
{
	struct outcome *connected[SOCKET_PEERS];

	use_provider("socket");
	pair_prepare("peer_timeout_ms=60000", "peer_timeout_ms=60000");
	for (size_t i = 0; i < SOCKET_PEERS; i++) {
		connected[i] = outcome_new();
		connected[i]->op.done = overrun_when_connected;
		assert_ok(fabrt_connect(pair.rt, pair.target->address, NULL, &connected[i]->op));
	}
	while (overruns < SOCKET_PEERS) {
		size_t before = overruns;

		turn_until(overruns > before);
		assert_at_most(overruns - before, 8 + MAX_CATCH_UP_MS / OVERRUN_MS + 1);
	}
	for (size_t i = 0; i < SOCKET_PEERS; i++)
		assert_ends(connected[i], 0);
}

/* ---- A firewall that forgets idle connections ---- */

static void set_conntrack(const char *name, int value)
{
	FILE *file = fopen(text_new("/proc/sys/net/netfilter/nf_conntrack_%s", name), "we");

	if (!file)
		cr_skip_test("cannot set up connection tracking: %s", strerror(errno));
	fprintf(file, "%d\n", value);
	assert_ok(fclose(file));
}

/* With this peer_timeout_ms, TCP keepalive starts after 3 s. The firewall forgets after 4 s. */
static void assert_idle_peer_survives_firewall(const char *settings)
{
	const char *with_timeout = text_new("peer_timeout_ms=6000 %s", settings);
	struct program nft = {0};

	enter_private_network();
	program_run(&nft, "nft 'table ip firewall { chain in { type filter hook input priority 0; "
			  "ct state invalid drop; }; }'");
	if (nft.status != 0)
		cr_skip_test("cannot set up a firewall with nft: %s", nft.err);
	set_conntrack("tcp_timeout_established", 4);
	set_conntrack("tcp_loose", 0);
	pair_open_with(with_timeout, with_timeout);
	assert_echoes(pair.rt, pair.peer);
	turn_for_ms(4500);
	assert_echoes(pair.rt, pair.peer);
	assert_write_ends(LARGE);
}

Scenario(firewall, forgets_no_connected_link)
{
	assert_idle_peer_survives_firewall("rails=2");
}

Scenario(firewall, forgets_no_connectionless_link)
{
	assert_idle_peer_survives_firewall("endpoint=rdm");
}
