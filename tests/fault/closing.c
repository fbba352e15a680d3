/* fabrt_close with work in flight. */
#include <malloc.h>
#include <stdio.h>

#include "fault.h"
#include "impostor.h"

static void assert_closes_within_a_second(void)
{
	uint64_t start_ms = now_ms();

	runtime_close(pair.rt);
	assert_at_most(now_ms() - start_ms, 1000);
}

/* Returns the number of fds that this process has without a runtime. */
static size_t prepare_without_runtime(void)
{
	pair_prepare(NULL, LONG_TIMEOUT);
	runtime_close(pair.rt);
	return open_fds(getpid());
}

static void reopen(const char *settings)
{
	pair.rt = runtime_open(settings);
	pair.events = events_of(pair.rt);
	pair.peer = connect_now(pair.rt, pair.target->address);
}

Scenario(close, in_the_middle_of_any_transfer_is_prompt_and_hands_the_buffer_back)
{
	size_t fds = prepare_without_runtime();

	for (enum direction direction = 0; direction < DIRECTIONS; direction++) {
		struct bulk *bulk;

		reopen(LONG_TIMEOUT);
		bulk = bulk_frozen(direction);
		assert_closes_within_a_second();
		assert_equal(bulk->outcome->calls, 1);
		assert_ends(bulk->outcome, -ECANCELED);
		assert_equal(open_fds(getpid()), fds);
		if (!bulk->is_back)
			bulk_take_back(bulk);

		target_resume(pair.target);
		await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, direction);
		assert_left_alone(bulk);
	}
}

Scenario(close, ends_a_deregister_that_waits_for_a_stopped_peer)
{
	struct outcome *deregistered;
	struct bulk *bulk;

	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	bulk = bulk_frozen(TARGET_WRITES);
	deregistered = bulk_deregister(bulk);
	turn(0);
	assert_closes_within_a_second();
	assert_equal(deregistered->calls, 1);
	target_resume(pair.target);
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
	assert_left_alone(bulk);
}

Scenario(close, with_pending_connections_at_both_ports_is_prompt_and_leaks_no_fd)
{
	size_t fds = prepare_without_runtime();
	int rail_port = reserve_port();
	struct entrance rail;
	int pending_fds[100];
	int port;

	pair.rt = runtime_open(text_new("rail_port=%d " LONG_TIMEOUT, rail_port));
	port = fabrt_listen(pair.rt, "127.0.0.1:0");
	connect_now(pair.rt, loopback_address(port));
	rail = find_rail(port, "", rail_port);
	for (size_t i = 0; i < LENGTH(pending_fds); i++) {
		bool is_at_rail = i % 2 == 0 && !rails_are_rdma();

		pending_fds[i] = is_at_rail ? entrance_connect(&rail) : tcp_connect(port);
		/* A local rail would close a connection that has sent anything. */
		if (!is_at_rail || !rails_are_local())
			tcp_send(pending_fds[i], "fab", 3);
		turn(0);
	}
	assert_closes_within_a_second();
	for (size_t i = 0; i < LENGTH(pending_fds); i++)
		close(pending_fds[i]);
	assert_equal(open_fds(getpid()), fds + 1); /* One more fd reserves the port. */
}

static void ignore(void *arg, const fabrt_message_t *message)
{
	(void)arg;
	(void)message;
}

/* Leaves connections at every step of the handshake, in both directions, and every kind of queue
 * non-empty. Uses none of the harness's memory, which would hide a leak. */
static size_t pile_up_work(fabrt_t *rt, uint8_t *data, const fabrt_op_t *op)
{
	fabrt_region_t region = {.addr = data, .len = LARGE, .access = ALL_RIGHTS};
	const size_t peers = 24;
	char address[32];
	fabrt_key_t key;
	fabrt_mem_t mem;

	snprintf(address, sizeof(address), "127.0.0.1:%d", fabrt_listen(rt, "127.0.0.1:0"));
	assert_ok(fabrt_serve(rt, METHOD_HOLD, ignore, NULL));
	assert_ok(fabrt_register(rt, &region, &mem));
	assert_ok(fabrt_key(rt, mem, &key));
	for (size_t i = 0; i < peers; i++) {
		fabrt_peer_t peer;

		assert_ok(fabrt_connect(rt, address, &peer, op));
		assert_ok(fabrt_call(rt, peer, METHOD_HOLD, data, SMALL, op));
		assert_ok(fabrt_call(rt, peer, METHOD_HOLD, data, 256 * KIB, op));
		assert_ok(fabrt_write(rt, peer, data, MIB, &key, MIB, op));
		assert_ok(fabrt_read(rt, peer, data + 2 * MIB, MIB, &key, 0, op));
		assert_ok(fabrt_flush(rt, peer, op));
		cr_assert_geq(fabrt_step(rt, 1), 0);
	}
	return 6 * peers;
}

static void open_and_close_busy_runtime(uint8_t *data, struct tally *tally)
{
	size_t ended = tally->ended;
	size_t submitted;
	fabrt_t *rt;

	assert_ok(fabrt_open(&rt, LONG_TIMEOUT));
	submitted = pile_up_work(rt, data, &tally->op);
	assert_ok(fabrt_close(rt));
	assert_equal(tally->ended - ended, submitted);
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

/* LeakSanitizer is exact where it runs. Elsewhere, blocks in malloc's caches count as in use. */
Scenario(close, of_busy_runtimes_over_and_over_leaks_no_memory_or_fd)
{
	uint8_t *data = pattern_new(LARGE, 1);
	struct tally *tally = tally_new();
	size_t fds, heap;

	open_and_close_busy_runtime(data, tally);
	fds = open_fds(getpid());
	heap = heap_in_use();
	for (int round = 0; round < 10; round++)
		open_and_close_busy_runtime(data, tally);
	assert_at_least(tally->failed, 1);
	assert_equal(open_fds(getpid()), fds);
	assert_at_most(heap_in_use(), heap + 128 * KIB);
}
