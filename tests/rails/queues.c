/* How large a NIC's queues are, and how much of them a link uses. */
#include "rails.h"

enum {
	QUEUE = 512,
	IDLE_RECEIVES = 16,
	ASSURED_SENDS = 32,
	CQ_ENTRY_SIZE = 64,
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

Scenario(queues, finding_the_size_of_the_completion_queue_leaks_no_fd)
{
	size_t fds;

	use_profile("verbs");
	set_knob("STRICT_MAX_CQ", 32767);
	local_nic = nics_new(2);
	runtime_close(runtime_open(on_profile("")));
	fds = count_fds("");
	pair.rt = runtime_open(on_profile(""));
	assert_equal(local_nic->cq_bytes, 32768 * CQ_ENTRY_SIZE);
	runtime_close(pair.rt);
	assert_equal(count_fds(""), fds);
}

Scenario(queues, the_completion_queue_leaves_most_of_scarce_pinned_memory_free)
{
	use_profile("verbs");
	local_nic = nics_new(1);
	runtime_open(on_profile(""));
	assert_equal(local_nic->cq_bytes, 8 * MIB);

	set_knob("STRICT_CQ_MEMORY", 7 * MIB);
	local_nic = nics_new(1);
	runtime_open(on_profile(""));
	assert_equal(local_nic->cq_bytes, 256 * KIB);
}

/* Five receive queues of this size would take all of the completion queue's credits. */
Scenario(queues, links_can_send_however_long_their_receive_queues_are)
{
	use_profile("verbs");
	set_knob("STRICT_MAX_CQ", 255);
	set_knob("STRICT_QUEUE", 51);
	rig_open(1, 1, "");
	for (int peers = 1; peers < 8; peers++)
		assert_echoes(pair.rt, connect_now(pair.rt, pair.target->address));
}

Scenario(queues, efa_gets_far_fewer_slots_than_it_offers)
{
	use_profile("efa");
	set_knob("STRICT_QUEUE", 8192);
	rig_open(1, 1, "");
	assert_equal(local_nic->queue_slots, 2 * 1024);
	assert_moves_data();
}
