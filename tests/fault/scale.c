/* Many peers at once, and many one after another. */
#include <stdio.h>
#include <sys/mman.h>

#include "fault.h"

enum {
	PEERS = 1000,
	/* More frames than a peer has receives, so that each receive has been filled. */
	ROUNDS = 20,
	CALLS_IN_A_ROUND = 6,

	PEERS_OF_A_CLIENT = 50,
};

static void call_each(const fabrt_peer_t *peers, const uint8_t *message)
{
	struct tally *calls = tally_new();

	for (size_t i = 0; i < PEERS * CALLS_IN_A_ROUND; i++)
		assert_ok(fabrt_call(pair.rt, peers[i % PEERS], METHOD_ECHO, message, KIB,
				     &calls->op));
	turn_until(calls->ended == PEERS * CALLS_IN_A_ROUND);
	assert_ok(calls->last_failure);
}

/* A control connection, and a link unless all links share one endpoint. A local link also has two
 * wake fds. */
static size_t fds_of_a_peer(void)
{
	if (rails_are_local())
		return 4;
	return rails_are_connectionless() ? 1 : 2;
}

Scenario(scale, a_thousand_peers_with_small_messages_take_under_256_kib_each)
{
	fabrt_peer_t *peers = buffer_new(PEERS * sizeof(*peers));
	uint8_t *message = pattern_new(KIB, 1);
	struct tally *connects = tally_new();
	const size_t fds_each = fds_of_a_peer();
	size_t before, fds, each;

	if (rail_count() > 1)
		cr_skip_test("several links have large receives from the start");
	need_fds((fds_each + 1) * PEERS + 100);
	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	await_every_link();
	before = private_memory(pair.target->pid);
	fds = open_fds(pair.target->pid);
	for (size_t i = 0; i < PEERS; i++)
		assert_ok(fabrt_connect(pair.rt, pair.target->address, &peers[i], &connects->op));
	turn_until(connects->ended == PEERS);
	assert_ok(connects->last_failure);
	for (int round = 0; round < ROUNDS; round++)
		call_each(peers, message);

	each = (private_memory(pair.target->pid) - before) / PEERS;
	printf("%d peers: %zu KiB each\n", PEERS, each / KIB);
	if (!is_sanitized())
		assert_at_most(each, 256 * KIB - 1);
	assert_equal(open_fds(pair.target->pid) - fds, fds_each * PEERS);
	assert_does_not_spin(pair.target->pid);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN), 0);
}

static void serve_clients(size_t connects)
{
	size_t downs = journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN);
	struct program clients = {.in_fd = memfd_create("key", MFD_CLOEXEC)};

	assert_equal(pwrite(clients.in_fd, pair.key, sizeof(*pair.key), 0), sizeof(*pair.key));
	program_run(&clients, "'%s' %s %zu %d", CLIENTS_PROGRAM, pair.target->address,
		    connects / PEERS_OF_A_CLIENT, PEERS_OF_A_CLIENT);
	close(clients.in_fd);
	cr_assert_eq(clients.status, 0, "%s", clients.err);
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, downs + connects - 1);
}

Scenario(scale, memory_and_fds_stay_level_through_ten_thousand_connects_half_killed)
{
	size_t fds, early, late;

	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	await_every_link();
	fds = open_fds(pair.target->pid);
	serve_clients(2000); /* The pools and the heap reach their size. */
	early = private_memory(pair.target->pid);
	serve_clients(8000);
	late = private_memory(pair.target->pid);

	printf("after 2000 connects: %zu KiB; after 10000: %zu KiB\n", early / KIB, late / KIB);
	if (!is_sanitized())
		assert_at_most(late, early + 2 * MIB);
	turn_until(open_fds(pair.target->pid) == fds);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_UP), 1 + 10000);
	assert_carries_data(pair.peer, pair.key);
}
