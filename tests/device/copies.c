/* Staged transfers whose copies are slow or fail. */
#include "rig/lanes.h"

static void open_with_drivers(size_t longest)
{
	static const enum kind kinds[] = {HOST, CUDA, GAUDI};

	sides_open();
	lanes_make(kinds, LENGTH(kinds), longest);
}

static struct standin_board *board_of(const struct site *site)
{
	return boards[site->side];
}

static uint64_t copies_under_way(const struct site *site)
{
	uint64_t ended = board_of(site)->copies_ended;

	return board_of(site)->copies_started - ended;
}

static void start_until_held(struct lane *lane, const struct site *site, size_t len, uint32_t flags)
{
	lane_clear(lane, len);
	board_of(site)->holds_copies = true;
	lane_start(lane, len, flags);
	turn_until(copies_under_way(site) > 0);
}

static void release(const struct site *site)
{
	board_of(site)->holds_copies = false;
}

static void each_device_end(void (*check)(struct lane *lane, const struct site *site, size_t len),
			    size_t len)
{
	each_lane (lane) {
		if (lane->from->kind != HOST)
			check(lane, lane->from, len);
		if (lane->to->kind != HOST)
			check(lane, lane->to, len);
	}
}

static void assert_only_the_transfer_waits(struct lane *lane, const struct site *site, size_t len)
{
	size_t notices = journal_count(pair.target_journal, FABRT_EVENT_NOTIFY);
	struct outcome *fenced = outcome_with(FABRT_FENCE), *flushed;

	lane_watch(lane, len);
	start_until_held(lane, site, len, lane->is_write ? FABRT_NOTIFY : 0);
	flushed = start_flush();
	assert_calls_are_answered();
	assert_ok(fabrt_write(pair.rt, pair.peer, NULL, 0, &lane->there->key, 0, &fenced->op));
	assert_calls_are_answered();
	assert_equal(lane->outcome->calls + flushed->calls + fenced->calls, 0);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_NOTIFY), notices);

	release(site);
	assert_ends(lane->outcome, 0);
	assert_moved(lane, len);
	assert_ends(flushed, 0);
	assert_ends(fenced, 0);
	if (lane->is_write)
		assert_equal(await_entry(pair.target_journal, FABRT_EVENT_NOTIFY, notices)->watched,
			     lane_digest(lane, len));
}

Scenario(copies, that_are_held_delay_their_transfer_and_no_call)
{
	open_with_drivers(MIB);
	each_device_end(assert_only_the_transfer_waits, SMALL);
	each_device_end(assert_only_the_transfer_waits, MIB);
}

static bool first_byte_has_landed(const struct lane *lane)
{
	return *site_load(lane->to, lane->slot + MARGIN, 1) != POISON;
}

/* The first half goes all the way while a copy of the second is under way. */
static void assert_overlaps(struct lane *lane, const struct site *site, size_t len)
{
	board_of(site)->bytes_to_pass = len / 2;
	start_until_held(lane, site, len, 0);
	turn_until(first_byte_has_landed(lane) && copies_under_way(site) > 0);
	assert_equal(lane->outcome->calls, 0);

	release(site);
	assert_ends(lane->outcome, 0);
	assert_moved(lane, len);
}

static uint64_t frames_with_data(const struct lane *lane)
{
	return counter(pair.rt, lane->is_write ? "frames.sent" : "frames.received");
}

/* No frame holds more than 128 KiB, so a transfer that waited for each copy would not get there. */
static void assert_receives_while_copying(struct lane *lane, size_t len)
{
	uint64_t frames = frames_with_data(lane);

	board_of(lane->to)->bytes_to_pass = 0;
	start_until_held(lane, lane->to, len, 0);
	turn_until(frames_with_data(lane) - frames >= len / (128 * KIB));

	release(lane->to);
	assert_ends(lane->outcome, 0);
	assert_moved(lane, len);
}

Scenario(copies, overlap_the_network)
{
	open_with_drivers(4 * LARGE);
	each_lane (lane) {
		if (lane->from->kind != HOST && lane->to->kind == HOST)
			assert_overlaps(lane, lane->from, 4 * LARGE);
		if (lane->from->kind == HOST && lane->to->kind != HOST)
			assert_receives_while_copying(lane, MIB);
	}
}

static void assert_fails_alone(struct lane *lane, atomic_uint *countdown, unsigned nth, size_t len)
{
	size_t notices = journal_count(pair.target_journal, FABRT_EVENT_NOTIFY);

	*countdown = nth;
	assert_ends(lane_start(lane, len, lane->is_write ? FABRT_NOTIFY : 0), -EIO);
	assert_equal(*countdown, 0);
	if (lane->is_write)
		assert_status(await_entry(pair.target_journal, FABRT_EVENT_NOTIFY, notices)->status,
			      -EIO);
	assert_moves(lane, SMALL);
}

static void assert_failures_stay_small(struct lane *lane, const struct site *site, size_t len)
{
	unsigned nth = len == SMALL ? 1 : 2;

	assert_fails_alone(lane, &board_of(site)->refuse_copy_in, nth, len);
	assert_fails_alone(lane, &board_of(site)->fail_copy_in, nth, len);
}

Scenario(copies, that_fail_fail_their_transfer_and_keep_the_peer)
{
	open_with_drivers(LARGE);
	each_device_end(assert_failures_stay_small, SMALL);
	each_device_end(assert_failures_stay_small, LARGE);
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 0);
}

static void assert_cancel_waits(struct lane *lane, const struct site *site, size_t len)
{
	/* A copy from the target's memory touches nothing that the reader has lent. */
	if (site->side == THERE && !lane->is_write)
		return;
	start_until_held(lane, site, len, 0);
	assert_ok(fabrt_cancel(pair.rt, lane->outcome->ticket));
	assert_calls_are_answered();
	assert_equal(lane->outcome->calls, 0);

	release(site);
	if (await(lane->outcome) != 0)
		assert_ends(lane->outcome, -ECANCELED);
	assert_equal(copies_under_way(site), 0);
}

Scenario(copies, end_before_the_callback_of_a_cancel)
{
	open_with_drivers(LARGE);
	each_device_end(assert_cancel_waits, SMALL);
	each_device_end(assert_cancel_waits, LARGE);
}

/* A write and a read for each device of the side, against host memory. */
static void hold_all_on(enum side side)
{
	boards[side]->holds_copies = true;
	each_lane (lane) {
		const struct site *site = side == HERE ? lane->here : lane->there;
		const struct site *other = side == HERE ? lane->there : lane->here;
		uint64_t started = boards[side]->copies_started;

		if (site->kind == HOST || other->kind != HOST)
			continue;
		lane_start(lane, SMALL, 0);
		turn_until(boards[side]->copies_started > started);
	}
}

static void assert_none_has_ended(void)
{
	each_lane (lane)
		assert_equal(lane->outcome ? lane->outcome->calls : 0, 0);
}

Scenario(copies, end_before_a_dead_peers_buffers_are_returned)
{
	open_with_drivers(SMALL);
	hold_all_on(HERE);
	target_kill(pair.target);
	turn_until(fabrt_send(pair.rt, pair.peer, METHOD_ECHO, NULL, 0, NULL) == -ENOTCONN);
	turn_for_ms(20);
	assert_none_has_ended();
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 0);

	boards[HERE]->holds_copies = false;
	await_entry(pair.events, FABRT_EVENT_PEER_DOWN, 0);
	assert_equal(boards[HERE]->copies_ended, boards[HERE]->copies_started);
}

Scenario(copies, for_a_peer_that_has_left_end_before_its_event_and_a_deregister)
{
	open_with_drivers(SMALL);
	hold_all_on(THERE);
	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	each_lane (lane)
		if (lane->is_write && lane->outcome)
			site_start_deregister(lane->there);
	pair.peer = connect_now(pair.rt, pair.target->address);
	assert_calls_are_answered();
	assert_equal(shared->deregistered, 0);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN), 0);

	boards[THERE]->holds_copies = false;
	turn_until(shared->deregistered == 2);
	await_entry(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
}

/* Only a poll ends a copy, and none comes between the release and the close. */
Scenario(copies, end_before_a_close_returns)
{
	open_with_drivers(SMALL);
	hold_all_on(HERE);
	boards[HERE]->holds_copies = false;
	assert_none_has_ended();
	runtime_close(pair.rt);
	assert_equal(boards[HERE]->copies_ended, boards[HERE]->copies_started);
}

Scenario(copies, a_write_that_has_sent_nothing_ends_on_time_and_in_no_doubt)
{
	struct outcome *patient = outcome_new(), *hasty = outcome_new();
	struct site *host, *gpu, *there;

	sides_open();
	host = site_new(HERE, HOST, MIB);
	gpu = site_new(HERE, CUDA, MIB);
	there = site_new(THERE, HOST, MIB);
	target_stop(pair.target);
	for (int i = 0; i < 400; i++) /* More than its credits. */
		assert_ok(segment_submit(true, segment_of(host, 0, 3 * KIB, &there->key, 0), NULL));
	turn(0);
	hasty->op.timeout_ms = 50;
	assert_ok(segment_submit(true, segment_of(gpu, 0, 100, &there->key, 0), &patient->op));
	assert_ok(segment_submit(true, segment_of(gpu, 4096, 100, &there->key, 0), &hasty->op));
	assert_ends(hasty, -ETIMEDOUT);
	assert_equal(hasty->result.in_doubt, 0);
	target_resume(pair.target);
	assert_ends(patient, 0);
}

Scenario(copies, of_neighbouring_regions_stay_apart)
{
	fabrt_segment_t segments[2];
	struct site *there;
	struct pool *pool;
	uint64_t before;

	sides_open();
	there = site_new(THERE, HOST, MIB);
	pool = pool_here(CUDA, 8192);
	for (size_t i = 0; i < LENGTH(segments); i++) {
		fabrt_region_t half = {.addr = pool->addr + i * 4096, .len = 4096};

		segments[i] = (fabrt_segment_t){.addr = pool->addr + 3996 + i * 100,
						.len = 100,
						.key = &there->key,
						.offset = i * KIB};
		assert_ok(fabrt_register(pair.rt, &half, &segments[i].mem));
	}
	before = boards[HERE]->copies_started;
	assert_ok(writev_now(segments, LENGTH(segments)));
	assert_equal(boards[HERE]->copies_started - before, 2);
}
