/* Driver calls that fail. */
#include "../strict/strict.h"
#include "rig/lanes.h"

#define LEN (300 * KIB)

static uint64_t open_mrs(const struct strict_board *strict)
{
	return strict->nics[0].regions + strict->nics[1].regions;
}

/* Moves between two places of the region, so that both directions and a peer's access are used. */
static void assert_is_usable(const struct pool *pool, fabrt_mem_t mem)
{
	const uint8_t *sent = pattern_new(LEN / 2, 1);
	uint8_t *seen = buffer_new(LEN / 2);
	fabrt_key_t key;

	pair.peer = connect_now(pair.rt,
				text_new("127.0.0.1:%d", fabrt_listen(pair.rt, "127.0.0.1:0")));
	pool_store(pool, 0, sent, LEN / 2);
	pool_store(pool, LEN / 2, seen, LEN / 2);
	assert_ok(fabrt_key(pair.rt, mem, &key));
	assert_ok(write_now(pool->addr, LEN / 2, &key, LEN / 2));
	pool_load(pool, LEN / 2, seen, LEN / 2);
	assert_bytes(seen, sent, LEN / 2);
}

/* Returns whether registering made that many calls. The failure may be survived. */
static bool register_with_a_failure(enum kind kind, unsigned nth, const struct strict_board *strict)
{
	struct pool pool = pool_new(kind, LEN);
	fabrt_region_t region = pool_region(&pool, ALL_RIGHTS);
	unsigned resources = standin_count_left();
	uint64_t mrs;
	fabrt_mem_t mem;
	bool struck;
	int rc;

	in_case("%s, call %u", kind_name(kind), nth);
	pair.rt = runtime_open("spin_us=0");
	mrs = open_mrs(strict);
	boards[HERE]->fail_call_in = nth;
	rc = fabrt_register(pair.rt, &region, &mem);
	struck = atomic_exchange(&boards[HERE]->fail_call_in, 0) == 0;
	if (rc < 0) {
		cr_assert(struck && fabrt_error()[0]);
		assert_equal(open_mrs(strict), mrs);
		assert_ok(fabrt_register(pair.rt, &region, &mem));
	}
	assert_is_usable(&pool, mem);
	runtime_close(pair.rt);
	assert_equal(standin_count_left(), resources);
	pool_free(&pool);
	return struck;
}

Scenario(regions, are_whole_or_absent_whichever_driver_call_fails)
{
	static const enum kind kinds[] = {CUDA, CUDA_OWN_CONTEXT, GAUDI};
	const struct strict_board *strict = strict_board_new();

	side_begin();
	for (size_t i = 0; i < LENGTH(kinds); i++) {
		unsigned nth = 1;

		while (register_with_a_failure(kinds[i], nth, strict))
			nth++;
		assert_at_least(nth, 4);
	}
}

/* Returns whether the transfer made that many calls on that side. */
static bool move_with_a_failure(struct lane *lane, struct standin_board *board, unsigned nth)
{
	bool struck;
	int status;

	lane_clear(lane, SMALL);
	board->fail_call_in = nth;
	status = await(lane_start(lane, SMALL, 0));
	struck = atomic_exchange(&board->fail_call_in, 0) == 0;
	assert_equal(board->copies_ended, board->copies_started);
	if (status == 0)
		assert_moved(lane, SMALL);
	else
		assert_ends(lane->outcome, struck ? -EIO : 0);
	assert_moves(lane, SMALL);
	return struck;
}

Scenario(copies, end_cleanly_whichever_driver_call_fails)
{
	/* Later ones are polls like those before. */
	const unsigned most_calls = 6;

	sides_open();
	lanes_make((enum kind[]){CUDA, GAUDI}, 2, SMALL);
	each_lane (lane) {
		assert_moves(lane, SMALL);
		for (enum side side = HERE; side <= THERE; side++)
			for (unsigned nth = 1; nth <= most_calls; nth++)
				if (!move_with_a_failure(lane, boards[side], nth))
					break;
	}
}

/* Once the key is leased, a direct transfer calls the driver only to flush. */
static void assert_flush_fails(struct lane *lane, int status)
{
	assert_moves_by(lane, SMALL, true);
	boards[lane->to->side]->fail_call_in = 1;
	assert_ends(lane_start(lane, SMALL, 0), status);
}

Scenario(flushes, that_fail_are_never_taken_for_success)
{
	struct lane *write, *read;

	sides_open();
	lanes_make((enum kind[]){CUDA}, 1, SMALL);
	write = &lanes[0];
	read = &lanes[1];
	assert_flush_fails(read, -EIO);
	/* The target has no other way to withhold its word that the data has arrived. */
	assert_flush_fails(write, -ECONNRESET);
	assert_equal(write->outcome->result.in_doubt, 1);
}
