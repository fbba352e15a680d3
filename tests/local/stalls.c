/* Rings that are full hold up nothing but what waits for them. */
#include "local.h"

enum {
	CALLS = 64,
	PAGE = 16 * 1024,
	/* Twice as many as may be unanswered on a link. */
	PAGES = 512,
};

Scenario(stall, a_stopped_peer_with_a_full_ring_holds_up_no_other_and_loses_nothing)
{
	uint8_t *message = pattern_new(64 * KIB, 1);
	struct outcome *calls[CALLS];
	struct target *other_target;
	fabrt_peer_t bystander;

	open_local_pair(NO_RESCUE);
	other_target = target_start("127.0.0.1:0", NO_RESCUE);
	bystander = connect_now(pair.rt, other_target->address);
	for (enum direction direction = 0; direction < DIRECTIONS; direction++) {
		struct bulk *bulk = bulk_frozen(direction);

		for (size_t i = 0; i < CALLS; i++)
			calls[i] = start_call(METHOD_ECHO, message, 64 * KIB);
		assert_carries_data(bystander, &other_target->shared->key);
		assert_echoes(pair.rt, connect_now(pair.rt, other_target->address));
		assert_equal(bulk->outcome->calls + calls[0]->calls, 0);

		target_resume(pair.target);
		assert_ends(bulk->outcome, 0);
		assert_equal(bulk->is_back ? bulk->landed : bulk_landed(bulk), BULK);
		for (size_t i = 0; i < CALLS; i++) {
			assert_ends(calls[i], 0);
			assert_bytes(calls[i]->result.data, message, 64 * KIB);
		}
	}
}

/* The target reads and writes the same bytes that it has, so any order gives the same result. */
Scenario(stall, two_sides_that_read_and_write_each_other_at_once_do_not_deadlock)
{
	const size_t len = PAGES * PAGE;
	uint8_t *source = pattern_new(len, 1), *fetched = buffer_new(len), *given = buffer_new(len);
	struct tally *all = tally_new();
	struct transfer from_local, to_local;

	open_local_pair(NO_RESCUE " rma=native");
	memcpy(pair.target_memory, source, len);
	from_local = (struct transfer){register_local(source, len, ALL_RIGHTS).key, len};
	to_local = (struct transfer){register_local(given, len, ALL_RIGHTS).key, len};
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_READ_BACK, &from_local, sizeof(from_local),
			     &all->op));
	assert_ok(fabrt_call(pair.rt, pair.peer, METHOD_WRITE_BACK, &to_local, sizeof(to_local),
			     &all->op));
	for (size_t at = 0; at < len; at += PAGE) {
		assert_ok(
			fabrt_read(pair.rt, pair.peer, fetched + at, PAGE, pair.key, at, &all->op));
		assert_ok(fabrt_write(pair.rt, pair.peer, source + at, PAGE, pair.key, len + at,
				      &all->op));
	}
	turn_until(all->ended == 2 + 2 * PAGES);
	assert_ok(all->last_failure);
	assert_bytes(source, pattern_new(len, 1), len);
	assert_bytes(fetched, source, len);
	assert_bytes(given, source, len);
	assert_bytes(pair.target_memory + len, source, len);
}

Scenario(stall, more_small_reads_than_a_link_allows_wait_their_turn)
{
	uint8_t *fetched = buffer_new(4 * PAGES);
	struct tally *reads = tally_new();

	open_local_pair(NO_RESCUE " rma=native");
	pattern_fill(pair.target_memory, 4 * PAGES, 1);
	assert_ok(read_now(fetched, 1, pair.key, 0)); /* From now on, the runtime has the rkey. */
	target_stop(pair.target);
	for (size_t at = 0; at < 4 * PAGES; at++)
		assert_ok(
			fabrt_read(pair.rt, pair.peer, fetched + at, 1, pair.key, at, &reads->op));
	turn_for_ms(QUIET_MS);
	target_resume(pair.target);
	turn_until(reads->ended == 4 * PAGES);
	assert_ok(reads->last_failure);
	assert_bytes(fetched, pair.target_memory, 4 * PAGES);
}
