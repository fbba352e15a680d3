/* How much of a NIC's queues a link uses when its window of frames is wide. */
#include "rails.h"

enum {
	QUEUE = 512,
	IDLE_RECEIVES = 16,
	ASSURED_SENDS = 32,
};

/* The NIC's delay stands for a round trip, which widens the window. */
static void open_distant_pair(const char *profile_name)
{
	use_profile(profile_name);
	set_knob("STRICT_QUEUE", QUEUE);
	set_knob("STRICT_EAGAIN", 0);
	set_knob("STRICT_JITTER_US", 20000);
	rig_open(1, 1, "rma=emulated peer_timeout_ms=60000");
}

Scenario(queues, a_connected_link_posts_receives_for_its_window_and_gives_them_back)
{
	uint8_t *data = pattern_new(LARGE, 1);
	uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS;

	open_distant_pair("verbs");
	assert_at_most(remote_nic->receives, IDLE_RECEIVES);
	while (remote_nic->receives <= 2 * IDLE_RECEIVES) {
		assert_at_most(now_ms(), deadline_ms);
		assert_ok(write_now(data, LARGE, pair.key, 0));
	}
	assert_bytes(pair.target_memory, data, LARGE);
	while (remote_nic->receives > IDLE_RECEIVES) {
		assert_at_most(now_ms(), deadline_ms);
		assert_ok(write_now(data, 96 * KIB, pair.key, 0));
	}
}

Scenario(queues, a_stopped_peer_gets_at_most_half_of_a_shared_queue)
{
	uint8_t *data = pattern_new(16 * MIB, 1);
	uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS, posts;

	open_distant_pair("efa-direct");
	do {
		struct outcome *wrote;

		assert_at_most(now_ms(), deadline_ms);
		assert_ok(write_now(data, LARGE, pair.key, 0));
		target_stop(pair.target);
		posts = local_nic->posts;
		wrote = start_write(data, 16 * MIB, pair.key, 0);
		turn_for_ms(100);
		posts = local_nic->posts - posts;
		assert_at_most(posts, QUEUE / 2);
		target_resume(pair.target);
		assert_ends(wrote, 0);
	} while (posts <= ASSURED_SENDS);
}
