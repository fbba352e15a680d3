/* Driver calls that fail. */
#include "../strict/strict.h"
#include "rig/pairings.h"

#define LEN (300 * KIB)

static uint64_t open_mrs(const struct strict_board *strict)
{
	return strict->nics[0].regions + strict->nics[1].regions;
}

/* Moves data between two offsets of the region, to use both directions and a peer's access. */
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

/* Returns whether registering made that many driver calls. The registration may succeed despite the
 * failure. */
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
	boards[LOCAL]->fail_call_in = nth;
	rc = fabrt_register(pair.rt, &region, &mem);
	struck = atomic_exchange(&boards[LOCAL]->fail_call_in, 0) == 0;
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
static bool move_with_a_failure(struct pairing *pairing, struct standin_board *board, unsigned nth)
{
	bool struck;
	int status;

	pairing_clear(pairing, SMALL);
	board->fail_call_in = nth;
	status = await(pairing_start(pairing, SMALL, 0));
	struck = atomic_exchange(&board->fail_call_in, 0) == 0;
	assert_equal(board->copies_ended, board->copies_started);
	if (status == 0)
		assert_moved(pairing, SMALL);
	else
		assert_ends(pairing->outcome, struck ? -EIO : 0);
	assert_moves(pairing, SMALL);
	return struck;
}

Scenario(copies, end_cleanly_whichever_driver_call_fails)
{
	/* Later calls are polls like the earlier ones. */
	const unsigned max_calls = 6;

	sides_open();
	pairings_make((enum kind[]){CUDA, GAUDI}, 2, SMALL);
	each_pairing(pairing)
	{
		assert_moves(pairing, SMALL);
		for (enum side side = LOCAL; side <= REMOTE; side++)
			for (unsigned nth = 1; nth <= max_calls; nth++)
				if (!move_with_a_failure(pairing, boards[side], nth))
					break;
	}
}

/* Once the rkey is imported, a direct transfer calls the driver only to sync the device. */
static void assert_sync_fails(struct pairing *pairing, int status)
{
	assert_moves_by(pairing, SMALL, true);
	boards[pairing->to->side]->fail_call_in = 1;
	assert_ends(pairing_start(pairing, SMALL, 0), status);
}

Scenario(syncs, that_fail_are_never_taken_for_success)
{
	struct pairing *write, *read;

	sides_open();
	pairings_make((enum kind[]){CUDA}, 1, SMALL);
	write = &pairings[0];
	read = &pairings[1];
	assert_sync_fails(read, -EIO);
	/* The target has no other way to avoid confirming the delivery. */
	assert_sync_fails(write, -ECONNRESET);
	assert_equal(write->outcome->result.in_doubt, 1);
}

Scenario(syncs, by_a_flushing_read_outlive_the_region_that_they_used_and_a_failed_nic)
{
	struct strict_board *strict = strict_board_new();
	struct mr *first;
	uint64_t reads;

	sides_open();
	first = mr_new(REMOTE, GAUDI, LEN);
	pairings_make((enum kind[]){GAUDI}, 1, LEN);
	mr_start_deregister(first);
	turn_until(shared->deregistered == 1);
	each_pairing(pairing) assert_moves_by(pairing, LEN, goes_direct(GAUDI));
	reads = strict->nics[0].reads + strict->nics[1].reads;
	assert_moves(&pairings[0], SMALL);
	assert_equal(strict->nics[0].reads + strict->nics[1].reads > reads, goes_direct(GAUDI));
	strict->nics[1].failing = true;
	each_pairing(pairing) assert_moves(pairing, LEN);
}
