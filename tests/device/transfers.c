/* Writes and reads between every two kinds of memory. These also run on a real GPU. */
#include <sys/epoll.h>
#include <unistd.h>

#include "rig/lanes.h"

#define MEDIUM (300 * KIB + 5)

static void assert_moves_as_expected(struct lane *lane, size_t len)
{
	assert_moves_by(lane, len, goes_direct(lane->here->kind) && goes_direct(lane->there->kind));
}

Scenario(transfers, move_exactly_their_bytes_by_the_expected_path)
{
	static const size_t sizes[] = {
		0, 1, 7, 4 * KIB - 1, 8 * KIB, 64 * KIB + 1, 128 * KIB - 40, 2 * MIB + 3,
	};

	lanes_open(2 * MIB + 3);
	each_lane (lane)
		for (size_t i = 0; i < LENGTH(sizes); i++)
			assert_moves_as_expected(lane, sizes[i]);
}

/* Each kind is once at either end of a write and of a read. */
Scenario(transfers, may_be_far_larger_than_any_buffer)
{
	const size_t len = 20 * MIB + 5;
	const enum kind last = is_on_standins() ? DMABUF : CUDA;

	lanes_open(len);
	each_lane (lane)
		if (lane->to->kind == (lane->from->kind + 1) % (last + 1))
			assert_moves_as_expected(lane, len);
}

static void assert_vector_mixes_kinds(bool is_write, size_t len)
{
	fabrt_segment_t *segments = buffer_new(lane_count * sizeof(*segments));
	size_t count = 0;

	each_lane (lane) {
		lane_clear(lane, len);
		if (lane->is_write == is_write)
			segments[count++] = lane_segment(lane, len);
	}
	assert_ok((is_write ? writev_now : readv_now)(segments, count));
	each_lane (lane)
		(lane->is_write == is_write ? assert_moved : assert_untouched)(lane, len);
}

/* Runs of pages that adjoin on both sides, apart by gaps, with an empty segment now and then. */
static void assert_vector_scatters_pages(const struct lane *lane)
{
	enum {
		PAGES = 64,
		PAGE = 4096,
		SPAN = (PAGES + PAGES / 7) * PAGE,
	};
	static uint8_t expected[SPAN];
	fabrt_segment_t segments[PAGES];

	lane_clear(lane, SPAN);
	memset(expected, POISON, SPAN);
	for (size_t i = 0; i < PAGES; i++) {
		size_t from = i * PAGE, gapped = (i + i / 7) * PAGE, to = lane->slot + gapped;
		size_t len = i % 19 == 18 ? 0 : PAGE;

		segments[i] = segment_of(lane->here, lane->is_write ? from : to, len,
					 &lane->there->key, lane->is_write ? to : from);
		if (i % 2)
			segments[i].mem = lane->here->mem;
		memcpy(expected + gapped, lane->pattern + from, len);
	}
	assert_ok((lane->is_write ? writev_now : readv_now)(segments, PAGES));
	assert_bytes(site_load(lane->to, lane->slot, SPAN), expected, SPAN);
}

Scenario(transfers, vectors_mix_kinds_and_scatter_pages)
{
	lanes_open(MEDIUM);
	for (int is_write = 0; is_write <= 1; is_write++) {
		assert_vector_mixes_kinds(is_write, SMALL);
		assert_vector_mixes_kinds(is_write, MEDIUM);
	}
	each_lane (lane)
		assert_vector_scatters_pages(lane);
}

static int move_with(const struct lane *lane, size_t len, const fabrt_key_t *key, uint64_t offset)
{
	fabrt_segment_t segment = lane_segment(lane, len);

	segment.key = key;
	segment.offset = offset;
	return segment_now(lane->is_write, segment);
}

static void assert_window_bounds(const struct lane *lane, size_t len)
{
	const uint32_t right = lane->is_write ? FABRT_REMOTE_WRITE : FABRT_REMOTE_READ;
	const size_t start = lane_segment(lane, len).offset;
	const fabrt_key_t *window = site_window(lane->there, start, len, right);
	const fabrt_key_t *rightless = site_window(lane->there, start, len, ALL_RIGHTS & ~right);
	fabrt_key_t forged = *window;

	forged.bytes[sizeof(forged) / 2] ^= 1;
	lane_clear(lane, len);
	assert_status(move_with(lane, len, window, 1), -ERANGE);
	assert_status(move_with(lane, len, &lane->there->key, GIB), -ERANGE);
	assert_status(move_with(lane, len, rightless, 0), -EACCES);
	assert_status(move_with(lane, len, &forged, 0), -EACCES);
	assert_untouched(lane, len);

	assert_ok(move_with(lane, len, window, 0));
	assert_moved(lane, len);
}

Scenario(transfers, stay_within_their_key_and_its_rights)
{
	lanes_open(MEDIUM);
	each_lane (lane) {
		assert_window_bounds(lane, SMALL);
		assert_window_bounds(lane, MEDIUM);
	}
}

static const struct entry *last_entry(int kind)
{
	return journal_find(pair.target_journal, kind,
			    journal_count(pair.target_journal, kind) - 1);
}

static void assert_notify_follows_the_data(struct lane *lane, size_t len)
{
	size_t earlier = journal_count(pair.target_journal, FABRT_EVENT_NOTIFY);
	const struct entry *notice;

	lane_clear(lane, len);
	lane_watch(lane, len);
	assert_ends(lane_start(lane, len, FABRT_NOTIFY), 0);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_NOTIFY), earlier + 1);
	notice = last_entry(FABRT_EVENT_NOTIFY);
	assert_ok(notice->status);
	assert_equal(notice->value, len);
	assert_equal(notice->watched, lane_digest(lane, len));
}

static void start_silently(const struct lane *lane, size_t len)
{
	lane_clear(lane, len);
	assert_ok(segment_submit(lane->is_write, lane_segment(lane, len), NULL));
}

static void assert_fence_follows_the_data(const struct lane *lane, size_t len)
{
	struct outcome *noted = outcome_with(FABRT_FENCE);

	lane_watch(lane, lane->is_write ? len : 0);
	start_silently(lane, len);
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, &noted->op));
	assert_ends(noted, 0);
	assert_moved(lane, len);
	if (lane->is_write)
		assert_equal(last_entry(ENTRY_MESSAGE)->watched, lane_digest(lane, len));
}

static void assert_flush_follows_the_data(size_t len)
{
	each_lane (lane)
		start_silently(lane, len);
	assert_ok(flush_now());
	each_lane (lane)
		assert_moved(lane, len);
}

Scenario(transfers, are_visible_at_a_notify_a_fence_and_a_flush)
{
	lanes_open(MEDIUM);
	for (size_t len = SMALL; len <= MEDIUM; len += MEDIUM - SMALL) {
		each_lane (lane) {
			if (lane->is_write)
				assert_notify_follows_the_data(lane, len);
			assert_fence_follows_the_data(lane, len);
		}
		assert_flush_follows_the_data(len);
	}
	assert_equal(journal_count(pair.events, FABRT_EVENT_ERROR), 0);
}

static void await_in_host_loop(int epoll, const struct outcome *outcome)
{
	struct epoll_event event;

	while (outcome->calls == 0) {
		if (TEMP_FAILURE_RETRY(epoll_wait(epoll, &event, 1, PATIENCE_MS)) != 1)
			fail_at(PLACE(outcome), "a wake-up was lost");
		cr_assert_geq(fabrt_step(pair.rt, 0), 0);
	}
	assert_ok(outcome->result.status);
}

Scenario(transfers, finish_inside_another_event_loop)
{
	struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
	int epoll = epoll_create1(EPOLL_CLOEXEC);

	lanes_open(MEDIUM);
	assert_ok(epoll_ctl(epoll, EPOLL_CTL_ADD, fabrt_fd(pair.rt), &interest));
	each_lane (lane) {
		lane_clear(lane, MEDIUM);
		await_in_host_loop(epoll, lane_start(lane, MEDIUM, 0));
		assert_moved(lane, MEDIUM);
	}
	close(epoll);
}
