/* Peers that are killed or disconnected in the middle of a transfer, and peers that come back. */
#include <signal.h>

#include "fault.h"

/* The provider's piece of a native transfer. */
#define PIECE MIB

/* Runs many transfers at once, to reuse whatever a dead link has left in the provider's pools. */
static void assert_unharmed(fabrt_peer_t peer, const struct target *target)
{
	const size_t len = 64 * KIB;
	const uint8_t *wanted = target->shared->memory + BULK;
	struct outcome *reads[32];
	uint8_t *fetched = buffer_new(LENGTH(reads) * len);

	pattern_fill(target->shared->memory + BULK, LENGTH(reads) * len, next_moment());
	for (size_t i = 0; i < LENGTH(reads); i++) {
		reads[i] = outcome_new();
		assert_ok(fabrt_read(pair.rt, peer, fetched + i * len, len, &target->shared->key,
				     BULK + i * len, &reads[i]->op));
	}
	for (size_t i = 0; i < LENGTH(reads); i++)
		assert_ends(reads[i], 0);
	assert_bytes(fetched, wanted, LENGTH(reads) * len);
	assert_carries_data(peer, &target->shared->key);
}

static void assert_survives_a_kill(enum direction direction)
{
	struct target *other = target_spawn("127.0.0.1:0", NULL);
	const struct journal_item *down;
	fabrt_peer_t bystander;
	struct bulk *bulk;

	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	target_await_ready(other);
	bystander = connect_now(pair.rt, other->address);
	bulk = bulk_frozen(direction);
	target_kill(pair.target);

	assert_ends(bulk->outcome, -ECONNRESET);
	assert_equal(bulk->outcome->result.in_doubt, direction != WE_READ);
	down = await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
	assert_status(down->status, -ECONNRESET);
	assert_at_least(down->moment, bulk->outcome->moment);
	if (!bulk->is_back)
		assert_ends(bulk_deregister(bulk), 0);
	assert_unharmed(bystander, other);
	assert_left_alone(bulk);
}

Scenario(kill, in_the_middle_of_a_write_harms_no_other_peer)
{
	assert_survives_a_kill(WE_WRITE);
}

Scenario(kill, in_the_middle_of_a_read_harms_no_other_peer)
{
	assert_survives_a_kill(WE_READ);
}

Scenario(kill, in_the_middle_of_its_own_write_harms_no_other_peer)
{
	assert_survives_a_kill(TARGET_WRITES);
}

Scenario(kill, in_the_middle_of_its_own_read_harms_no_other_peer)
{
	assert_survives_a_kill(TARGET_READS);
}

/* Leaves the pair with a new peer. */
static struct bulk *disconnect_midway(enum direction direction)
{
	size_t downs = journal_count(pair.events, FABRT_EVENT_PEER_DOWN);
	struct bulk *bulk = bulk_frozen(direction);

	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	assert_ends(bulk->outcome, -ECANCELED);
	await_item(pair.events, FABRT_EVENT_PEER_DOWN, downs);
	if (!bulk->is_back)
		bulk_take_back(bulk);
	target_resume(pair.target);
	assert_status(await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, downs)->status,
		      -ECONNRESET);
	pair.peer = connect_now(pair.rt, pair.target->address);
	return bulk;
}

Scenario(disconnect, in_the_middle_of_any_transfer_harms_no_other_peer_on_either_side)
{
	fabrt_peer_t bystander;

	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	bystander = connect_now(pair.rt, pair.target->address);
	for (enum direction direction = 0; direction < DIRECTIONS; direction++) {
		struct bulk *bulk = disconnect_midway(direction);

		assert_unharmed(bystander, pair.target);
		assert_left_alone(bulk);
	}
}

/* If an endpoint of libfabric 1.17 is closed while it holds part of a read's data, it frees that
 * read twice, into a pool that all links share. */
Scenario(disconnect, in_the_middle_of_a_reads_data_harms_no_other_peer)
{
	unsigned cuts_inside_a_piece = 0;
	fabrt_peer_t bystander;

	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	bystander = connect_now(pair.rt, pair.target->address);
	for (int round = 0; round < 4; round++) {
		struct bulk *bulk = disconnect_midway(WE_READ);

		cuts_inside_a_piece += bulk->landed % PIECE != 0;
		assert_unharmed(bystander, pair.target);
		assert_left_alone(bulk);
	}
	if (cuts_inside_a_piece == 0)
		cr_skip_test("this kernel's socket buffers take whole pieces");
}

static void assert_key_is_dead(const fabrt_key_t *key)
{
	static const fabrt_atomic_t set = {.kind = FABRT_ATOMIC_SWAP, .width = 8, .operand = 1};
	uint8_t *data = pattern_new(LARGE, 1);

	assert_status(write_now(data, SMALL, key, 0), -EACCES);
	assert_status(write_now(data, LARGE, key, 0), -EACCES);
	assert_status(read_now(data, SMALL, key, 0), -EACCES);
	assert_status(read_now(data, LARGE, key, 0), -EACCES);
	assert_status(atomic_now(set, key, 0, NULL), -EACCES);
}

/* The restarted target registers the same memory in the same order, on the same two ports. */
Scenario(restart, on_the_same_port_makes_a_new_peer_and_leaves_the_old_keys_dead)
{
	const char *address = loopback_address(reserve_port());
	const char *settings = text_new("rail_port=%d", reserve_port());
	struct target *first = target_spawn(address, settings);
	struct outcome *unanswered;
	struct target *second;
	fabrt_peer_t old;

	progress_only_in_steps();
	pair.rt = runtime_open(LONG_TIMEOUT);
	target_await_ready(first);
	old = pair.peer = connect_now(pair.rt, address);
	assert_carries_data(old, &first->shared->key);
	target_kill(first);
	second = target_start(address, settings);

	/* This side has not turned its loop since the kill, so it still considers the old peer
	 * alive. */
	unanswered = start_call(METHOD_NOTE, NULL, 0);
	pair.peer = connect_now(pair.rt, address);
	assert_ends(unanswered, -ECONNRESET);
	cr_assert_neq(pair.peer.id, old.id);
	assert_status(fabrt_send(pair.rt, old, METHOD_NOTE, NULL, 0, never()), -ENOTCONN);
	assert_key_is_dead(&first->shared->key);
	assert_filled(second->shared->memory, LARGE, 0);
	assert_equal(journal_count(&second->shared->journal, ITEM_MESSAGE), 0);
	assert_carries_data(pair.peer, &second->shared->key);
}

/* The kernel takes a dead process's io_uring down later, and with it whatever that was polling. */
Scenario(restart, finds_the_port_free_once_the_killed_process_is_reaped)
{
	int port = reserve_port();
	const char *address = loopback_address(port);

	pair.rt = runtime_open(LONG_TIMEOUT);
	for (int i = 0; i < 8; i++) {
		struct target *target = target_start(address, "");

		connect_now(pair.rt, address);
		target_kill(target);
		assert_status(fabrt_listen(pair.rt, address), port);
		assert_ok(fabrt_unlisten(pair.rt, port));
	}
}

static volatile sig_atomic_t broken_pipes;

static void count_broken_pipe(int number)
{
	(void)number;
	broken_pipes++;
}

/* A stopped process's sockets have unread data, so its death resets them, and every send fails. */
Scenario(kill, raises_no_sigpipe_in_those_who_go_on_sending)
{
	struct sigaction counting = {.sa_handler = count_broken_pipe};
	uint8_t *data = pattern_new(LARGE, 1);
	struct outcome *flushes[8];
	fabrt_peer_t peers[LENGTH(flushes)];

	progress_only_in_steps();
	assert_ok(sigaction(SIGPIPE, &counting, NULL));
	pair_prepare(LONG_TIMEOUT, NULL);
	for (size_t i = 0; i < LENGTH(peers); i++) {
		peers[i] = connect_now(pair.rt, pair.target->address);
		assert_carries_data(peers[i], pair.key);
	}
	target_stop(pair.target);
	for (size_t i = 0; i < LENGTH(peers); i += 2)
		assert_ok(fabrt_send(pair.rt, peers[i], METHOD_NOTE, NULL, 0, NULL));
	turn(0);
	target_kill(pair.target);

	for (size_t i = 0; i < LENGTH(peers); i++) {
		pair.peer = peers[i];
		start_send(METHOD_NOTE, data, LARGE);
		start_write(data, LARGE, pair.key, 0);
		flushes[i] = start_flush();
	}
	for (size_t i = 0; i < LENGTH(peers); i++)
		assert_ends(flushes[i], -ECONNRESET);
	runtime_close(pair.rt);
	assert_equal(broken_pipes, 0);
}
