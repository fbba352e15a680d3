/* Running out of fds and of memory, on either side. */
#include "fault.h"
#include "impostor.h"

enum {
	/* More than a runtime, a rail and a peer need together. */
	PLENTY_OF_FDS = 64,
};

static void need_a_link_that_takes_fds(void)
{
	if (provider_is("auto"))
		cr_skip_test("provider=auto falls back to the socket rail, which takes no fd");
}

/* The peer is dropped again if it comes up. */
static int try_to_connect_from(fabrt_t *rt)
{
	struct outcome *connected = outcome_new();
	fabrt_peer_t peer;
	int status;

	status = settle(connected, fabrt_connect(rt, pair.target->address, &peer, &connected->op));
	if (status == 0)
		fabrt_disconnect(rt, peer);
	return status;
}

static int try_to_connect(void)
{
	return try_to_connect_from(pair.rt);
}

Scenario(no_fds, a_server_keeps_its_peers_does_not_spin_and_accepts_when_it_can)
{
	struct outcome *connected = outcome_new();
	fabrt_peer_t waiting;

	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	await_every_link(); /* A link that is being made holds fds that it will give back. */
	limit_fds(pair.target->pid, 0);
	assert_ok(fabrt_connect(pair.rt, pair.target->address, &waiting, &connected->op));
	assert_does_not_spin(pair.target->pid);
	assert_carries_data(pair.peer, pair.key);
	assert_equal(connected->calls, 0);

	lift_limits(pair.target->pid);
	assert_ends(connected, 0);
	assert_carries_data(waiting, pair.key);
}

Scenario(no_fds, a_server_with_none_for_the_link_fails_that_connect_at_once)
{
	fabrt_t *client;
	size_t fds;

	need_rail_sockets();
	need_a_link_that_takes_fds();
	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	await_every_link();
	/* Uses a new runtime, because pair.rt could reuse the connection that its connectionless
	 * rail already has. */
	client = runtime_open(LONG_TIMEOUT);
	fds = open_fds(pair.target->pid);
	limit_fds(pair.target->pid, 1);
	cr_assert_lt(try_to_connect_from(client), 0);
	assert_does_not_spin(pair.target->pid);
	assert_carries_data(pair.peer, pair.key);

	lift_limits(pair.target->pid);
	assert_ok(try_to_connect_from(client));
	if (rails_are_connectionless())
		runtime_close(client);
	turn_until(open_fds(pair.target->pid) == fds);
}

Scenario(no_fds, an_unauthenticated_connection_does_not_make_a_server_spin)
{
	int rail_port = reserve_port();
	struct entrance rail;
	int pending;

	need_rail_sockets();
	pair_open_with(LONG_TIMEOUT, text_new("rail_port=%d " LONG_TIMEOUT, rail_port));
	rail = find_rail(pair.target->shared->port, "", rail_port);
	await_every_link();
	limit_fds(pair.target->pid, 0);
	pending = entrance_connect(&rail);
	tcp_send(pending, "noise", 5);
	assert_does_not_spin(pair.target->pid);
	assert_carries_data(pair.peer, pair.key);

	lift_limits(pair.target->pid);
	turn_until(is_hung_up(pending));
	close(pending);
	assert_ok(try_to_connect());
}

/* The first peer makes the server open its rail, which takes several fds. */
Scenario(no_fds, a_server_survives_the_lack_of_each_one_for_its_first_peer)
{
	size_t spare = 1;

	if (rails_are_rdma() && rails_are_connectionless())
		cr_skip_test("RDMA rails open before the first peer");
	need_a_link_that_takes_fds();
	pair_prepare(LONG_TIMEOUT, LONG_TIMEOUT);
	do {
		in_case("%zu spare fds", spare);
		assert_at_most(spare, PLENTY_OF_FDS);
		limit_fds(pair.target->pid, spare++);
	} while (try_to_connect() < 0);
	assert_at_least(spare, 3);

	lift_limits(pair.target->pid);
	assert_carries_data(connect_now(pair.rt, pair.target->address), pair.key);
}

/* The control connections alone could take every fd, and then none would get its link. */
Scenario(no_fds, a_server_lets_in_some_of_a_crowd_and_the_rest_as_those_leave)
{
	struct tally *connects = tally_new();
	fabrt_peer_t peers[60];
	size_t left = 0;

	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	limit_fds(pair.target->pid, 20);
	for (size_t i = 0; i < LENGTH(peers); i++)
		assert_ok(fabrt_connect(pair.rt, pair.target->address, &peers[i], &connects->op));
	while (connects->ended < LENGTH(peers)) {
		size_t ended = connects->ended;

		turn_until(connects->ended > ended);
		for (; left < connects->ended - connects->failed; left++)
			fabrt_disconnect(
				pair.rt,
				await_item(pair.events, FABRT_EVENT_PEER_UP, 1 + left)->peer);
	}
	assert_at_least(left, 5);
	assert_carries_data(pair.peer, pair.key);
	lift_limits(pair.target->pid);
	assert_ok(try_to_connect());
}

static int open_with_spare_fds(size_t spare)
{
	fabrt_t *rt;
	int rc;

	limit_fds(getpid(), spare);
	rc = fabrt_open(&rt, NULL);
	lift_limits(getpid());
	assert_ok(fabrt_close(rt));
	return rc;
}

Scenario(no_fds, open_fails_and_leaks_none)
{
	size_t spare = 0;
	size_t fds;

	runtime_close(runtime_open(
		NULL)); /* libfabric never closes the fds that it opens as it starts. */
	fds = open_fds(getpid());
	assert_status(open_with_spare_fds(0), -EMFILE);
	while (open_with_spare_fds(++spare) < 0)
		assert_at_most(spare, PLENTY_OF_FDS);
	assert_equal(open_fds(getpid()), fds);
}

static int connect_with_spare_fds(size_t spare)
{
	int status;

	in_case("%zu spare fds", spare);
	limit_fds(getpid(), spare);
	status = try_to_connect();
	lift_limits(getpid());
	return status;
}

Scenario(no_fds, a_client_survives_the_lack_of_each_one_for_its_first_peer_and_leaks_none)
{
	size_t spare = 0;
	size_t fds;
	int status;

	pair_prepare(LONG_TIMEOUT, LONG_TIMEOUT);
	runtime_close(pair.rt);
	fds = open_fds(getpid());
	pair.rt = runtime_open(LONG_TIMEOUT);
	assert_status(connect_with_spare_fds(0), -EMFILE);
	while ((status = connect_with_spare_fds(++spare)) < 0) {
		assert_status(status, -EMFILE);
		assert_at_most(spare, PLENTY_OF_FDS);
	}
	assert_carries_data(connect_now(pair.rt, pair.target->address), pair.key);
	runtime_close(pair.rt);
	assert_equal(open_fds(getpid()), fds);
}

Scenario(no_fds, a_client_keeps_its_peers_and_does_not_spin)
{
	size_t fds;

	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	await_every_link();
	fds = open_fds(getpid());
	/* A further connectionless link to the same rail needs no fd, and nor does the socket rail.
	 */
	assert_status(connect_with_spare_fds(1),
		      rails_are_connectionless() || provider_is("auto") ? 0 : -EMFILE);
	turn_until(open_fds(getpid()) == fds);
	limit_fds(getpid(), 0);
	assert_status(try_to_connect(), -EMFILE);
	assert_status(fabrt_listen(pair.rt, "127.0.0.1:0"), -EMFILE);
	assert_does_not_spin(getpid());
	assert_carries_data(pair.peer, pair.key);
	lift_limits(getpid());
	assert_ok(try_to_connect());
}

static void open_pair_to_starve(void)
{
	if (is_sanitized())
		cr_skip_test("a sanitizer does not survive a limit on memory");
	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
}

Scenario(no_memory, a_message_that_the_server_cannot_hold_fails_alone)
{
	uint8_t *data = pattern_new(FABRT_MESSAGE_MAX, 1);
	struct outcome *sent;

	open_pair_to_starve();
	limit_memory(pair.target->pid, 8 * MIB);
	sent = start_send(METHOD_NOTE, data, FABRT_MESSAGE_MAX);
	assert_ends(start_send(METHOD_NOTE, data, SMALL), 0);
	assert_ends(sent, -ENOMEM);
	assert_equal(sent->result.in_doubt, 0);
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 1);

	lift_limits(pair.target->pid);
	assert_ends(start_send(METHOD_NOTE, data, FABRT_MESSAGE_MAX), 0);
}

Scenario(no_memory, a_message_that_the_client_cannot_copy_is_refused_alone)
{
	uint8_t *data = pattern_new(FABRT_MESSAGE_MAX, 1);

	open_pair_to_starve();
	limit_memory(getpid(), 8 * MIB);
	assert_status(fabrt_call(pair.rt, pair.peer, METHOD_ECHO, data, FABRT_MESSAGE_MAX, never()),
		      -ENOMEM);
	assert_echoes(pair.rt, pair.peer);
	lift_limits(getpid());
	assert_ends(start_call(METHOD_ECHO, data, FABRT_MESSAGE_MAX), 0);
}

static void reply_and_starve(void *data, const fabrt_message_t *message)
{
	limit_memory(getpid(), 8 * MIB);
	assert_status(fabrt_reply(message->rt, message->request, 0, data, FABRT_MESSAGE_MAX),
		      -ENOMEM);
	lift_limits(getpid());
	assert_ok(fabrt_reply(message->rt, message->request, 0, data, FABRT_MESSAGE_MAX));
	limit_memory(getpid(), 4 * MIB);
}

/* The runtime calls itself, so that its handler can choose the moments. */
Scenario(no_memory, a_reply_that_cannot_be_copied_stays_open_and_one_that_cannot_be_held_fails)
{
	uint8_t *data = pattern_new(FABRT_MESSAGE_MAX, 1);
	struct outcome *called;

	open_pair_to_starve();
	assert_ok(fabrt_serve(pair.rt, METHOD_NOTE, reply_and_starve, data));
	pair.peer = connect_now(pair.rt, loopback_address(fabrt_listen(pair.rt, "127.0.0.1:0")));
	called = start_call(METHOD_NOTE, NULL, 0);
	assert_ends(called, -ENOMEM);
	assert_equal(called->result.in_doubt, 1);
	assert_echoes(pair.rt, pair.peer);
	lift_limits(getpid());
}

/* With several rails a peer may come up, and be dropped as its second link is made. */
static size_t count_refused(const struct tally *connects)
{
	return connects->failed + journal_count(pair.events, FABRT_EVENT_PEER_DOWN);
}

/* Each limit makes a different allocation the first to fail, in fabrt or in the provider. */
Scenario(no_memory, a_server_refuses_peers_does_not_spin_and_recovers)
{
	struct tally *connects = tally_new();
	size_t attempts = 0;

	open_pair_to_starve();
	await_every_link();
	for (size_t spare = 0; spare < 512 * KIB; spare += 32 * KIB) {
		size_t refused = count_refused(connects);

		in_case("%zu spare bytes", spare);
		limit_memory(pair.target->pid, spare);
		while (count_refused(connects) == refused) {
			fabrt_peer_t peer;

			/* The first peers fit in whatever libfabric has freed after starting. */
			assert_at_most(++attempts, 800);
			assert_ok(
				fabrt_connect(pair.rt, pair.target->address, &peer, &connects->op));
			turn_until(connects->ended == attempts);
		}
	}
	assert_does_not_spin(pair.target->pid);

	lift_limits(pair.target->pid);
	assert_carries_data(pair.peer, pair.key);
	assert_carries_data(connect_now(pair.rt, pair.target->address), pair.key);
}
