/* Staged transfers whose copies are slow or fail. */
#include "rig/pairings.h"

static void open_with_drivers(size_t longest)
{
	static const enum kind kinds[] = {HOST, CUDA, GAUDI};

	sides_open();
	pairings_make(kinds, LENGTH(kinds), longest);
}

static struct standin_board *board_of(const struct mr *mr)
{
	return boards[mr->side];
}

static uint64_t copies_under_way(const struct mr *mr)
{
	uint64_t ended = board_of(mr)->copies_ended;

	return board_of(mr)->copies_started - ended;
}

static void start_until_held(struct pairing *pairing, const struct mr *mr, size_t len,
			     uint32_t flags)
{
	pairing_clear(pairing, len);
	board_of(mr)->holds_copies = true;
	pairing_start(pairing, len, flags);
	turn_until(copies_under_way(mr) > 0);
}

static void release(const struct mr *mr)
{
	board_of(mr)->holds_copies = false;
}

static void each_device_end(void (*check)(struct pairing *pairing, const struct mr *mr, size_t len),
			    size_t len)
{
	each_pairing(pairing)
	{
		if (pairing->from->kind != HOST)
			check(pairing, pairing->from, len);
		if (pairing->to->kind != HOST)
			check(pairing, pairing->to, len);
	}
}

static void assert_only_the_transfer_waits(struct pairing *pairing, const struct mr *mr, size_t len)
{
	size_t notifications = journal_count(pair.target_journal, FABRT_EVENT_NOTIFY);
	struct outcome *fenced = outcome_with(FABRT_FENCE), *flushed;

	pairing_watch(pairing, len);
	start_until_held(pairing, mr, len, pairing->is_write ? FABRT_NOTIFY : 0);
	flushed = start_flush();
	assert_calls_are_answered();
	assert_ok(fabrt_write(pair.rt, pair.peer, NULL, 0, &pairing->remote->key, 0, &fenced->op));
	assert_calls_are_answered();
	assert_equal(pairing->outcome->calls + flushed->calls + fenced->calls, 0);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_NOTIFY), notifications);

	release(mr);
	assert_ends(pairing->outcome, 0);
	assert_moved(pairing, len);
	assert_ends(flushed, 0);
	assert_ends(fenced, 0);
	if (pairing->is_write)
		assert_equal(
			await_item(pair.target_journal, FABRT_EVENT_NOTIFY, notifications)->watched,
			pairing_digest(pairing, len));
}

Scenario(copies, that_are_held_delay_their_transfer_and_no_call)
{
	open_with_drivers(MIB);
	each_device_end(assert_only_the_transfer_waits, SMALL);
	each_device_end(assert_only_the_transfer_waits, MIB);
}

static bool first_byte_has_landed(const struct pairing *pairing)
{
	return *mr_load(pairing->to, pairing->slot + MARGIN, 1) != POISON;
}

/* The first half goes all the way while a copy of the second is under way. */
static void assert_overlaps(struct pairing *pairing, const struct mr *mr, size_t len)
{
	board_of(mr)->bytes_to_pass = len / 2;
	start_until_held(pairing, mr, len, 0);
	turn_until(first_byte_has_landed(pairing) && copies_under_way(mr) > 0);
	assert_equal(pairing->outcome->calls, 0);

	release(mr);
	assert_ends(pairing->outcome, 0);
	assert_moved(pairing, len);
}

static uint64_t frames_with_data(const struct pairing *pairing)
{
	return counter(pair.rt, pairing->is_write ? "frames.sent" : "frames.received");
}

/* No frame holds more than 128 KiB, so a transfer that waited for each copy would not get there. */
static void assert_receives_while_copying(struct pairing *pairing, size_t len)
{
	uint64_t frames = frames_with_data(pairing);

	board_of(pairing->to)->bytes_to_pass = 0;
	start_until_held(pairing, pairing->to, len, 0);
	turn_until(frames_with_data(pairing) - frames >= len / (128 * KIB));

	release(pairing->to);
	assert_ends(pairing->outcome, 0);
	assert_moved(pairing, len);
}

Scenario(copies, overlap_the_network)
{
	open_with_drivers(4 * LARGE);
	each_pairing(pairing)
	{
		if (pairing->from->kind != HOST && pairing->to->kind == HOST)
			assert_overlaps(pairing, pairing->from, 4 * LARGE);
		if (pairing->from->kind == HOST && pairing->to->kind != HOST)
			assert_receives_while_copying(pairing, MIB);
	}
}

static void assert_fails_alone(struct pairing *pairing, atomic_uint *countdown, unsigned nth,
			       size_t len)
{
	size_t notifications = journal_count(pair.target_journal, FABRT_EVENT_NOTIFY);

	*countdown = nth;
	assert_ends(pairing_start(pairing, len, pairing->is_write ? FABRT_NOTIFY : 0), -EIO);
	assert_equal(*countdown, 0);
	if (pairing->is_write)
		assert_status(
			await_item(pair.target_journal, FABRT_EVENT_NOTIFY, notifications)->status,
			-EIO);
	assert_moves(pairing, SMALL);
}

static void assert_failures_stay_small(struct pairing *pairing, const struct mr *mr, size_t len)
{
	unsigned nth = len == SMALL ? 1 : 2;

	assert_fails_alone(pairing, &board_of(mr)->refuse_copy_in, nth, len);
	assert_fails_alone(pairing, &board_of(mr)->fail_copy_in, nth, len);
}

Scenario(copies, that_fail_fail_their_transfer_and_keep_the_peer)
{
	open_with_drivers(LARGE);
	each_device_end(assert_failures_stay_small, SMALL);
	each_device_end(assert_failures_stay_small, LARGE);
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 0);
}

static void assert_cancel_waits(struct pairing *pairing, const struct mr *mr, size_t len)
{
	/* A copy from the target's memory does not touch the reader's buffer. */
	if (mr->side == REMOTE && !pairing->is_write)
		return;
	start_until_held(pairing, mr, len, 0);
	assert_ok(fabrt_cancel(pair.rt, pairing->outcome->ticket));
	assert_calls_are_answered();
	assert_equal(pairing->outcome->calls, 0);

	release(mr);
	if (await(pairing->outcome) != 0)
		assert_ends(pairing->outcome, -ECANCELED);
	assert_equal(copies_under_way(mr), 0);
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
	each_pairing(pairing)
	{
		const struct mr *mr = side == LOCAL ? pairing->local : pairing->remote;
		const struct mr *other = side == LOCAL ? pairing->remote : pairing->local;
		uint64_t started = boards[side]->copies_started;

		if (mr->kind == HOST || other->kind != HOST)
			continue;
		pairing_start(pairing, SMALL, 0);
		turn_until(boards[side]->copies_started > started);
	}
}

static void assert_none_has_ended(void)
{
	each_pairing(pairing) assert_equal(pairing->outcome ? pairing->outcome->calls : 0, 0);
}

Scenario(copies, end_before_a_dead_peers_buffers_are_returned)
{
	open_with_drivers(SMALL);
	hold_all_on(LOCAL);
	target_kill(pair.target);
	turn_until(fabrt_send(pair.rt, pair.peer, METHOD_ECHO, NULL, 0, NULL) == -ENOTCONN);
	turn_for_ms(20);
	assert_none_has_ended();
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 0);

	boards[LOCAL]->holds_copies = false;
	await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
	assert_equal(boards[LOCAL]->copies_ended, boards[LOCAL]->copies_started);
}

Scenario(copies, for_a_peer_that_has_left_end_before_its_event_and_a_deregister)
{
	open_with_drivers(SMALL);
	hold_all_on(REMOTE);
	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	each_pairing(pairing) if (pairing->is_write && pairing->outcome)
		mr_start_deregister(pairing->remote);
	pair.peer = connect_now(pair.rt, pair.target->address);
	assert_calls_are_answered();
	assert_equal(shared->deregistered, 0);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN), 0);

	boards[REMOTE]->holds_copies = false;
	turn_until(shared->deregistered == 2);
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
}

/* Only a poll ends a copy, and none comes between the release and the close. */
Scenario(copies, end_before_a_close_returns)
{
	open_with_drivers(SMALL);
	hold_all_on(LOCAL);
	boards[LOCAL]->holds_copies = false;
	assert_none_has_ended();
	runtime_close(pair.rt);
	assert_equal(boards[LOCAL]->copies_ended, boards[LOCAL]->copies_started);
}

Scenario(copies, a_write_that_has_sent_nothing_ends_on_time_and_in_no_doubt)
{
	struct outcome *patient = outcome_new(), *hasty = outcome_new();
	struct mr *host, *gpu, *remote;

	sides_open();
	host = mr_new(LOCAL, HOST, MIB);
	gpu = mr_new(LOCAL, CUDA, MIB);
	remote = mr_new(REMOTE, HOST, MIB);
	target_stop(pair.target);
	for (int i = 0; i < 400; i++) /* More than its credits. */
		assert_ok(
			segment_submit(true, segment_of(host, 0, 3 * KIB, &remote->key, 0), NULL));
	turn(0);
	hasty->op.timeout_ms = 50;
	assert_ok(segment_submit(true, segment_of(gpu, 0, 100, &remote->key, 0), &patient->op));
	assert_ok(segment_submit(true, segment_of(gpu, 4096, 100, &remote->key, 0), &hasty->op));
	assert_ends(hasty, -ETIMEDOUT);
	assert_equal(hasty->result.in_doubt, 0);
	target_resume(pair.target);
	assert_ends(patient, 0);
}

Scenario(copies, of_neighbouring_regions_stay_apart)
{
	fabrt_segment_t segments[2];
	struct mr *remote;
	struct pool *pool;
	uint64_t before;

	sides_open();
	remote = mr_new(REMOTE, HOST, MIB);
	pool = local_pool(CUDA, 8192);
	for (size_t i = 0; i < LENGTH(segments); i++) {
		fabrt_region_t half = {.addr = pool->addr + i * 4096, .len = 4096};

		segments[i] = (fabrt_segment_t){.addr = pool->addr + 3996 + i * 100,
						.len = 100,
						.key = &remote->key,
						.offset = i * KIB};
		assert_ok(fabrt_register(pair.rt, &half, &segments[i].mem));
	}
	before = boards[LOCAL]->copies_started;
	assert_ok(writev_now(segments, LENGTH(segments)));
	assert_equal(boards[LOCAL]->copies_started - before, 2);
}

Scenario(copies, that_are_slow_put_no_errors_in_the_log_of_synapse)
{
	sides_open();
	pairings_make((enum kind[]){GAUDI}, 1, SMALL);
	each_pairing(pairing) assert_moves_by(pairing, SMALL, false);
	assert_equal(boards[LOCAL]->logged_errors + boards[REMOTE]->logged_errors, 0);
}
