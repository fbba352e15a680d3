/* Credit in wire version 2: how much of each lane the receiver has promised to hold.
 *
 * A lane starts with INITIAL_CREDIT. A sender that needs more asks for it in a credit update, and
 * the receiver grants what its buffer budget allows. A sender that has stopped using its credit
 * returns it by asking for less. Each update carries the whole state, with a serial number for the
 * requests, so updates may be lost with a link, repeated or reordered. */
#include "channel/channel.h"

#define IDLE_CHECK_INTERVAL SECOND

enum {
	/* A waiting frame's buffer can be twice as large as the frame. */
	BYTES_PER_BLOCK_OF_CREDIT = 2 * CREDIT_BLOCK,
	/* One grant takes at most this fraction of the credit that is left, which leaves some for
	 * the peers that ask later. */
	GRANT_DIVISOR = 4,
};

_Static_assert(MAX_CREDIT *(uint64_t)CREDIT_BLOCK >= MAX_SEND_WINDOW, "credit must cover a window");

/* ---- The sender ---- */

static void set_wanted(struct channel *channel, struct send_lane *lane, uint32_t wanted)
{
	channel->credits.serial++;
	if (wanted < lane->wanted) {
		lane->credit = (uint32_t)min_u64(lane->credit, wanted);
		lane->lowered_at = channel->credits.serial;
	}
	lane->wanted = wanted;
	channel->credits.update_due = true;
	peer_schedule_send(channel->peer);
}

/* Returns the credit of lanes that have used less than a quarter of it. The frames in flight stay
 * within the new credit, so the receiver may enforce that at once. */
static void on_idle_check(struct timer *timer)
{
	struct channel *channel = container_of(timer, struct channel, credits.idle_check);
	bool has_extra = false;
	for (enum lane i = 0; i < LANES; i++) {
		struct send_lane *lane = &channel->tx[i];
		uint64_t peak = max_u64(lane->peak, lane->sent - lane->acked);
		uint64_t needed = peak < INITIAL_CREDIT ? INITIAL_CREDIT : 2 * peak;
		if (needed < lane->wanted &&
		    (needed == INITIAL_CREDIT || 2 * needed < lane->wanted))
			set_wanted(channel, lane, (uint32_t)needed);
		lane->peak = 0;
		has_extra |= lane->wanted > INITIAL_CREDIT;
	}
	if (has_extra)
		loop_timer(channel->peer->loop, timer, IDLE_CHECK_INTERVAL);
}

/* Asks for more than the send window, so that the grant arrives before the window has grown. */
void credit_request(struct channel *channel, struct send_lane *lane)
{
	uint64_t window = lane->window.size / CREDIT_BLOCK;
	if (lane->wanted >= min_u64(window + window / 2, MAX_CREDIT))
		return;
	set_wanted(channel, lane, (uint32_t)min_u64(3 * window, MAX_CREDIT));
	if (timer_running(&channel->credits.idle_check))
		return;
	timer_init(&channel->credits.idle_check, on_idle_check);
	loop_timer(channel->peer->loop, &channel->credits.idle_check, IDLE_CHECK_INTERVAL);
}

/* A grant that was made before the sender asked for less has since been taken back. */
static void handle_grant(struct send_lane *lane, uint32_t answers_serial, uint32_t granted)
{
	if ((int32_t)(answers_serial - lane->lowered_at) >= 0)
		lane->credit = (uint32_t)max_u64(lane->credit, min_u64(granted, lane->wanted));
}

/* ---- The receiver ---- */

static void set_granted(struct channel *channel, struct receive_lane *lane, uint32_t granted)
{
	struct budget *budget = &channel->peer->peers->budget;
	uint64_t before = (uint64_t)(lane->granted - INITIAL_CREDIT) * BYTES_PER_BLOCK_OF_CREDIT;
	uint64_t after = (uint64_t)(granted - INITIAL_CREDIT) * BYTES_PER_BLOCK_OF_CREDIT;
	lane->granted = granted;
	budget->credit += after - before;
	if (after > before)
		budget_charge(budget, after - before);
	else
		budget_release(budget, before - after);
}

void credit_tell_link(struct path *path)
{
	const struct channel *channel = path->peer->channel;
	const struct rail_ops *ops = path->rail->ops;
	uint64_t blocks = 0;
	for (enum lane i = 0; i < LANES; i++)
		blocks += channel->rx[i].granted - INITIAL_CREDIT;
	if (ops->expect_frames && blocks != path->frames->expected_blocks)
		ops->expect_frames(path->link,
				   blocks ? (blocks + INITIAL_CREDIT) * CREDIT_BLOCK : 0);
	path->frames->expected_blocks = blocks;
}

NOINLINE void credit_grant(struct channel *channel, struct receive_lane *lane)
{
	const struct budget *budget = &channel->peer->peers->budget;
	uint64_t left = budget->is_short ? 0 : budget->limit / 2 - budget->credit;
	uint64_t most = INITIAL_CREDIT + left / BYTES_PER_BLOCK_OF_CREDIT / GRANT_DIVISOR;
	uint64_t granted = min_u64(lane->wanted, max_u64(most, lane->granted));
	if (granted == lane->granted)
		return;
	channel->credits.update_due |= granted > lane->granted;
	set_granted(channel, lane, (uint32_t)granted);
	struct path *const *paths = channel->peer->paths.frame_paths;
	for (size_t i = 0; i < MAX_FRAME_PATHS && paths[i]; i++)
		credit_tell_link(paths[i]);
}

void credit_discard(struct channel *channel)
{
	loop_timer_stop(channel->peer->loop, &channel->credits.idle_check);
	for (enum lane i = 0; i < LANES && channel->counts_blocks; i++)
		set_granted(channel, &channel->rx[i], INITIAL_CREDIT);
	channel->credits = (struct credits){0};
}

/* ---- Updates ---- */

void credit_write_update(const struct channel *channel, uint8_t *to)
{
	struct credit_update update = {.serial = channel->credits.serial,
				       .answers_serial = channel->credits.remote_serial};
	for (enum lane i = 0; i < LANES; i++) {
		update.wanted[i] = channel->tx[i].wanted;
		update.granted[i] = channel->rx[i].granted;
	}
	credit_update_encode(to, &update);
}

NOINLINE bool credit_handle_update(struct channel *channel, const uint8_t *bytes)
{
	struct credit_update update;
	if (!channel->counts_blocks || !credit_update_decode(bytes, &update))
		return false;
	for (enum lane i = 0; i < LANES; i++)
		handle_grant(&channel->tx[i], update.answers_serial, update.granted[i]);
	if ((int32_t)(update.serial - channel->credits.remote_serial) <= 0)
		return true;
	channel->credits.remote_serial = update.serial;
	for (enum lane i = 0; i < LANES; i++) {
		struct receive_lane *lane = &channel->rx[i];
		/* The sender may have asked for less in between, and then waits for a new grant. */
		channel->credits.update_due |= update.wanted[i] > INITIAL_CREDIT;
		lane->wanted = update.wanted[i];
		credit_grant(channel, lane);
	}
	return true;
}
