/* How many round trips a native write of host memory takes. Each post of the initiator starts at
 * most one, and an answer from the target's loop is a post of the target. */
#include "rails.h"

enum {
	MAX_TRIALS = 500,
	/* After this pause, each write is followed at once by the report of its bytes. That is one
	 * more post, which nothing waits for. */
	PAUSE_MS = 15,
	REPORT_POSTS = 1,
};

/* An ack or a probe may join any one write, so this takes the fewest posts of several
 * writes. Returns the number of writes. */
static unsigned assert_write_takes(uint32_t flags, uint64_t local_posts, uint64_t remote_posts)
{
	uint64_t fewest_local = UINT64_MAX, fewest_remote = UINT64_MAX;
	uint8_t *page = registered_pattern(PAGE, 1);
	unsigned trials = 0;

	in_case("flags 0x%x", flags);
	for (; trials < MAX_TRIALS && (fewest_local > local_posts || fewest_remote > remote_posts);
	     trials++) {
		struct outcome *wrote = outcome_with(flags);
		uint64_t local, remote;

		turn_for_ms(PAUSE_MS);
		page[PAGE - 1]++;
		local = local_nic->posts;
		remote = remote_nic->posts;
		assert_ok(fabrt_write(pair.rt, pair.peer, page, PAGE, pair.key, 0, &wrote->op));
		assert_ends(wrote, 0);
		assert_bytes(pair.target_memory, page, PAGE);
		local = local_nic->posts - local;
		remote = remote_nic->posts - remote;
		fewest_local = local < fewest_local ? local : fewest_local;
		fewest_remote = remote < fewest_remote ? remote : fewest_remote;
	}
	assert_equal(fewest_local, local_posts);
	assert_equal(fewest_remote, remote_posts);
	return trials;
}

/* The write, and then the notification and its answer. */
static void assert_needs_no_probe(const char *profile_name)
{
	use_profile(profile_name);
	use_roomy_queues();
	set_knob("STRICT_LINGER_US", 60000000); /* Only FI_DELIVERY_COMPLETE makes a write land. */
	rig_open(1, 1, "peer_timeout_ms=120000");
	assert_write_takes(0, 1 + REPORT_POSTS, 0);
	unsigned notifications = assert_write_takes(FABRT_NOTIFY, 2 + REPORT_POSTS, 1);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_NOTIFY), notifications);
}

Scenario(round_trips, a_write_on_efa_takes_one_and_its_notification_follows_at_once)
{
	assert_needs_no_probe("efa");
}

Scenario(round_trips, a_write_on_cxi_takes_one_and_its_notification_follows_at_once)
{
	assert_needs_no_probe("cxi");
}
