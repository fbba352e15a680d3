/* A connectionless NIC that never completes a post. */
#include "rails.h"

Scenario(stuck_nic, its_rail_is_shut_and_the_others_finish_the_write)
{
	uint8_t *data;

	use_profile("cxi");
	set_knob("STRICT_GIVE_UP_MS", 600000);
	rig_open(2, 2, "peer_timeout_ms=3000");
	warm_up();
	data = registered_pattern(LARGE, 1);
	local_nic[0].silent = true;
	assert_ok(write_now(data, LARGE, pair.key, 0));
	assert_bytes(pair.target_memory, data, LARGE);
	await_rail_down(0);
	assert_moves_data();
}
