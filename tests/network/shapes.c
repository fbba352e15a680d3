/* Transfers over cables with a round-trip time or a rate. The times are lower bounds, which a busy
 * machine cannot break. They show that the cable has its shape. */
#include "cables.h"
#include "harness.h"

/* Writes `len` bytes and reads them back. Returns the time taken, in milliseconds. */
static uint64_t write_and_read_back(size_t len)
{
	const uint8_t *data = pattern_new(len, 1);
	uint8_t *back = buffer_new(len);
	uint64_t start_ms = now_ms();

	assert_ok(write_now(data, len, pair.key, 0));
	assert_bytes(pair.target_memory, data, len);
	assert_ok(read_now(back, len, pair.key, 0));
	assert_bytes(back, data, len);
	return now_ms() - start_ms;
}

Scenario(shapes, transfers_cross_a_cable_with_a_long_round_trip)
{
	pair_open_shaped(1, (struct cable_shape){.round_trip_ms = 20}, "");
	assert_at_least(write_and_read_back(SMALL), 40);
	assert_at_least(write_and_read_back(LARGE), 40);
}

Scenario(shapes, transfers_cross_a_slow_cable)
{
	/* At this rate, 1 MiB takes 83.9 ms. */
	pair_open_shaped(1, (struct cable_shape){.bits_per_second = 100 * MBIT}, "");
	assert_at_least(write_and_read_back(MIB), 167);
}

Scenario(shapes, a_write_waits_for_a_pulled_cable_to_be_restored)
{
	const uint8_t *data = pattern_new(SMALL, 1);
	struct outcome *wrote;

	pair_open_shaped(1, (struct cable_shape){.round_trip_ms = 1}, "");
	cable_pull(0);
	wrote = start_write(data, SMALL, pair.key, 0);
	turn_for_ms(50);
	assert_equal(wrote->calls, 0);
	cable_restore(0);
	assert_ends(wrote, 0);
	assert_bytes(pair.target_memory, data, SMALL);
}
