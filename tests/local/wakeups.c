/* A side writes to the wake fd whenever the other side sleeps, and only then. */
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "local.h"

enum {
	ROUNDS = 3000,
	LONGEST_PAUSE_US = 60,
};

/* Counts the wake-ups since the last call. The target has finished the turn in which it might have
 * sent one. */
static uint64_t count_rings(const struct impostor *impostor)
{
	eventfd_t rings = 0;

	assert_echoes(pair.rt, pair.peer);
	eventfd_read(impostor->local->own.wake_fd, &rings);
	return rings;
}

/* Each makes the target put an entry into its ring. */
static uint64_t rings_for_probes(struct impostor *impostor)
{
	uint8_t probe[FRAME_HEADER_SIZE];

	frame_header_encode(probe, &(struct frame_header){.lane = LANE_NONE, .flags = FRAME_PROBE});
	for (int i = 0; i < 10; i++) {
		size_t echoes = impostor->echoes;

		impostor_send(impostor, probe, sizeof(probe));
		turn_until(impostor_poll(impostor)->echoes > echoes);
	}
	return count_rings(impostor);
}

/* Each of these makes the target advance its count of consumed bytes. */
static uint64_t rings_for_writes(struct impostor *impostor)
{
	struct ring_entry write = {
		KIND_WRITE,  .is_last = true,		.len = 1,
		.data = "x", .key = impostor->rkey.key, .address = impostor->rkey.address};

	for (int i = 0; i < 10; i++) {
		local_end_put(impostor->local, &write);
		turn_until(local_end_is_drained(impostor->local));
	}
	return count_rings(impostor);
}

static void begin_next_sleep(const struct impostor *impostor, uint64_t reasons)
{
	_Atomic uint64_t *sleep_word = word_of(&impostor->local->own, SLEEP_AT);

	*sleep_word = (*sleep_word / NEXT_SLEEP + 1) * NEXT_SLEEP | reasons;
}

Scenario(wake_fd, is_written_once_for_each_sleep_and_only_for_the_reasons_asked)
{
	struct impostor *impostor;

	open_local_pair(NO_RESCUE);
	impostor = new_impostor();
	impostor_import_rkey(impostor, pair.key);
	assert_equal(rings_for_probes(impostor), 0);
	assert_equal(rings_for_writes(impostor), 0);

	for (int i = 0; i < 3; i++) {
		begin_next_sleep(impostor, WAKE_FOR_ENTRY);
		assert_equal(rings_for_writes(impostor), 0);
		assert_equal(rings_for_probes(impostor), 1);

		begin_next_sleep(impostor, WAKE_FOR_ENTRY | WAKE_FOR_TAKEN);
		assert_equal(rings_for_writes(impostor), 1);
		assert_equal(rings_for_probes(impostor), 0);
	}
	*word_of(&impostor->local->own, SLEEP_AT) = 0;
	assert_equal(rings_for_probes(impostor), 0);
}

static uint64_t reasons_of_target(const struct impostor *impostor)
{
	return *word_of(&impostor->local->remote, SLEEP_AT) % NEXT_SLEEP;
}

Scenario(wake_fd, is_asked_for_room_only_by_a_side_that_lacks_it_and_that_does_not_spin)
{
	struct ring_entry read = {KIND_READ, .is_last = true, .wanted = TARGET_MEMORY};
	struct impostor *impostor;

	open_local_pair(NO_RESCUE);
	impostor = new_impostor();
	read.key = impostor_import_rkey(impostor, pair.key).key;
	turn_until(reasons_of_target(impostor) == WAKE_FOR_ENTRY);
	local_end_put(impostor->local, &read);
	turn_until(reasons_of_target(impostor) == (WAKE_FOR_ENTRY | WAKE_FOR_TAKEN));
	assert_does_not_spin(pair.target->pid);
	turn_until(impostor_poll(impostor)->local->remote.at >
		   4 * impostor->local->remote.capacity);
}

struct game {
	uint64_t random;
	uint8_t *sent, *fetched;
	fabrt_key_t fetched_key;
};

/* From a byte to more than a ring holds, and mostly small. */
static size_t next_len(struct game *game)
{
	size_t most = (size_t)1 << random_next(&game->random) % 21;

	return 1 + random_next(&game->random) % most;
}

static struct outcome *start_any(struct game *game)
{
	struct transfer local = {game->fetched_key, next_len(game)};

	switch (random_next(&game->random) % 6) {
	case 0:
		return start_call(METHOD_ECHO, game->sent, local.len % (4 * KIB));
	case 1:
		return start_send(METHOD_ECHO, game->sent, local.len);
	case 2:
		return start_write(game->sent, local.len, pair.key, 0);
	case 3:
		return start_read(game->fetched, local.len, pair.key, 0);
	case 4:
		return start_call(METHOD_WRITE_BACK, &local, sizeof(local));
	default:
		return start_call(METHOD_READ_BACK, &local, sizeof(local));
	}
}

/* Spins, so as to meet the other side at every step of its falling asleep. */
static void pause_briefly(struct game *game)
{
	uint64_t end_us = now_us() + random_next(&game->random) % LONGEST_PAUSE_US;

	while (now_us() < end_us)
		;
}

static void play_ping_pong(int (*wait_for)(struct outcome *outcome), uint64_t seed)
{
	struct game game = {seed, .sent = pattern_new(MIB, seed),
			    .fetched = pattern_new(MIB, seed)};

	memcpy(pair.target_memory, game.sent, MIB);
	game.fetched_key = register_local(game.fetched, MIB, ALL_RIGHTS).key;
	for (int round = 0; round < ROUNDS; round++) {
		in_case("round %d", round);
		pause_briefly(&game);
		assert_ok(wait_for(start_any(&game)));
	}
	assert_bytes(game.fetched, game.sent, MIB);
	assert_bytes(pair.target_memory, game.sent, MIB);
}

Scenario(wake_up, none_is_lost_in_a_ping_pong)
{
	open_local_pair(NO_RESCUE);
	play_ping_pong(await, 1);
}

Scenario(wake_up, none_is_lost_in_a_ping_pong_on_epoll)
{
	open_local_pair(NO_RESCUE " reactor=epoll");
	play_ping_pong(await, 2);
}

static int host_epoll;

static int await_in_host_loop(struct outcome *outcome)
{
	struct epoll_event event;

	while (outcome->calls == 0) {
		if (TEMP_FAILURE_RETRY(epoll_wait(host_epoll, &event, 1, WAIT_TIMEOUT_MS)) != 1)
			fail_at(SOURCE_LINE(outcome), "a wake-up was lost");
		cr_assert_geq(fabrt_step(pair.rt, 0), 0);
	}
	return outcome->result.status;
}

static void play_in_edge_triggered_loop(const char *settings, uint64_t seed)
{
	struct epoll_event interest = {.events = EPOLLIN | EPOLLET};

	open_local_pair(settings);
	host_epoll = keep_fd(epoll_create1(EPOLL_CLOEXEC));
	assert_ok(epoll_ctl(host_epoll, EPOLL_CTL_ADD, fabrt_fd(pair.rt), &interest));
	play_ping_pong(await_in_host_loop, seed);
}

Scenario(wake_up, none_is_lost_in_an_edge_triggered_host_loop)
{
	play_in_edge_triggered_loop(NO_RESCUE, 3);
}

Scenario(wake_up, none_is_lost_in_an_edge_triggered_host_loop_on_epoll)
{
	play_in_edge_triggered_loop(NO_RESCUE " reactor=epoll", 4);
}
