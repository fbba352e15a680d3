/* What a NIC does for a process that is stopped. The strict provider cannot show this. */
#include "../rails/rails.h"

Scenario(stopped_peer, serves_a_read_and_takes_a_write_but_does_not_confirm_it)
{
	uint8_t *local = buffer_new(MIB);
	struct outcome *wrote;

	pair_open_with("nics=rxe0 peer_timeout_ms=120000", "nics=rxe0");
	assert_moves_data(); /* This side then has the rkey. */
	target_stop(pair.target);
	assert_ok(read_now(local, MIB, pair.key, 0));
	assert_bytes(local, pair.target_memory, MIB);

	pattern_fill(local, MIB, next_moment());
	wrote = start_write(local, MIB, pair.key, 0);
	turn_until(memcmp(pair.target_memory + MIB - PAGE, local + MIB - PAGE, PAGE) == 0);
	turn_for_ms(QUIET_MS);
	assert_equal(wrote->calls, 0);
	target_resume(pair.target);
	assert_ends(wrote, 0);
	assert_bytes(pair.target_memory, local, MIB);
}
