/* Writes and reads between every two kinds of memory. These also run on a real GPU. */
#include <sys/epoll.h>
#include <unistd.h>

#include "rig/pairings.h"

#define MEDIUM (300 * KIB + 5)

static void assert_moves_as_expected(struct pairing *pairing, size_t len)
{
	assert_moves_by(pairing, len,
			goes_direct(pairing->local->kind) && goes_direct(pairing->remote->kind));
}

Scenario(transfers, move_exactly_their_bytes_by_the_expected_path)
{
	static const size_t sizes[] = {
		0, 1, 7, 4 * KIB - 1, 8 * KIB, 64 * KIB + 1, 128 * KIB - 40, 2 * MIB + 3,
	};

	pairings_open(2 * MIB + 3);
	each_pairing(pairing) for (size_t i = 0; i < LENGTH(sizes); i++)
		assert_moves_as_expected(pairing, sizes[i]);
}

/* Each kind is once at either end of a write and of a read. */
Scenario(transfers, may_be_far_larger_than_any_buffer)
{
	const size_t len = 20 * MIB + 5;
	const enum kind last = is_on_standins() ? DMABUF : CUDA;

	pairings_open(len);
	each_pairing(pairing) if (pairing->to->kind == (pairing->from->kind + 1) % (last + 1))
		assert_moves_as_expected(pairing, len);
}

static void assert_vector_mixes_kinds(bool is_write, size_t len)
{
	fabrt_segment_t *segments = buffer_new(pairing_count * sizeof(*segments));
	size_t count = 0;

	each_pairing(pairing)
	{
		pairing_clear(pairing, len);
		if (pairing->is_write == is_write)
			segments[count++] = pairing_segment(pairing, len);
	}
	assert_ok((is_write ? writev_now : readv_now)(segments, count));
	each_pairing(pairing)(pairing->is_write == is_write ? assert_moved
							    : assert_untouched)(pairing, len);
}

/* Sequences of pages that are adjacent on both sides, with gaps between them and some empty
 * segments. */
static void assert_vector_scatters_pages(const struct pairing *pairing)
{
	enum {
		PAGES = 64,
		PAGE = 4096,
		SPAN = (PAGES + PAGES / 7) * PAGE,
	};
	static uint8_t expected[SPAN];
	fabrt_segment_t segments[PAGES];

	pairing_clear(pairing, SPAN);
	memset(expected, POISON, SPAN);
	for (size_t i = 0; i < PAGES; i++) {
		size_t from = i * PAGE, gapped = (i + i / 7) * PAGE, to = pairing->slot + gapped;
		size_t len = i % 19 == 18 ? 0 : PAGE;

		segments[i] = segment_of(pairing->local, pairing->is_write ? from : to, len,
					 &pairing->remote->key, pairing->is_write ? to : from);
		if (i % 2)
			segments[i].mem = pairing->local->mem;
		memcpy(expected + gapped, pairing->pattern + from, len);
	}
	assert_ok((pairing->is_write ? writev_now : readv_now)(segments, PAGES));
	assert_bytes(mr_load(pairing->to, pairing->slot, SPAN), expected, SPAN);
}

Scenario(transfers, vectors_mix_kinds_and_scatter_pages)
{
	pairings_open(MEDIUM);
	for (int is_write = 0; is_write <= 1; is_write++) {
		assert_vector_mixes_kinds(is_write, SMALL);
		assert_vector_mixes_kinds(is_write, MEDIUM);
	}
	each_pairing(pairing) assert_vector_scatters_pages(pairing);
}

/* Two pages interleave, so that their slices fill the pairing's segment but are not adjacent. */
Scenario(transfers, strided_requests_move_slices_of_every_kind)
{
	enum {
		SLICE = 1000,
		SLICES = 8,
		SPAN = 2 * SLICES * SLICE,
	};

	pairings_open(SPAN);
	each_pairing(pairing)
	{
		const fabrt_layout_t layout = {.page_stride = SLICE,
					       .slice_stride = 2 * (size_t)SLICE};
		fabrt_segment_t whole = pairing_segment(pairing, SPAN);
		fabrt_layer_t layer = {whole.mem, whole.addr, whole.key, .offset = whole.offset};
		fabrt_strided_t request = {.layers = &layer,
					   .layer_count = 1,
					   .page_count = 2,
					   .slice_count = SLICES,
					   .slice_size = SLICE,
					   .local = layout,
					   .remote = layout};
		struct outcome *outcome = outcome_new();

		pairing_clear(pairing, SPAN);
		assert_ok(settle(outcome,
				 (pairing->is_write ? fabrt_write_strided : fabrt_read_strided)(
					 pair.rt, pair.peer, &request, &outcome->op)));
		assert_moved(pairing, SPAN);
	}
}

static int move_with(const struct pairing *pairing, size_t len, const fabrt_key_t *key,
		     uint64_t offset)
{
	fabrt_segment_t segment = pairing_segment(pairing, len);

	segment.key = key;
	segment.offset = offset;
	return segment_now(pairing->is_write, segment);
}

static void assert_window_bounds(const struct pairing *pairing, size_t len)
{
	const uint32_t right = pairing->is_write ? FABRT_REMOTE_WRITE : FABRT_REMOTE_READ;
	const size_t start = pairing_segment(pairing, len).offset;
	const fabrt_key_t *window = mr_window(pairing->remote, start, len, right);
	const fabrt_key_t *rightless = mr_window(pairing->remote, start, len, ALL_RIGHTS & ~right);
	fabrt_key_t forged = *window;

	forged.bytes[sizeof(forged) / 2] ^= 1;
	pairing_clear(pairing, len);
	assert_status(move_with(pairing, len, window, 1), -ERANGE);
	assert_status(move_with(pairing, len, &pairing->remote->key, GIB), -ERANGE);
	assert_status(move_with(pairing, len, rightless, 0), -EACCES);
	assert_status(move_with(pairing, len, &forged, 0), -EACCES);
	assert_untouched(pairing, len);

	assert_ok(move_with(pairing, len, window, 0));
	assert_moved(pairing, len);
}

Scenario(transfers, stay_within_their_key_and_its_rights)
{
	pairings_open(MEDIUM);
	each_pairing(pairing)
	{
		assert_window_bounds(pairing, SMALL);
		assert_window_bounds(pairing, MEDIUM);
	}
}

static const struct journal_item *last_item(int kind)
{
	return journal_find(pair.target_journal, kind,
			    journal_count(pair.target_journal, kind) - 1);
}

static void assert_notify_follows_the_data(struct pairing *pairing, size_t len)
{
	size_t earlier = journal_count(pair.target_journal, FABRT_EVENT_NOTIFY);
	const struct journal_item *notification;

	pairing_clear(pairing, len);
	pairing_watch(pairing, len);
	assert_ends(pairing_start(pairing, len, FABRT_NOTIFY), 0);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_NOTIFY), earlier + 1);
	notification = last_item(FABRT_EVENT_NOTIFY);
	assert_ok(notification->status);
	assert_equal(notification->value, len);
	assert_equal(notification->watched, pairing_digest(pairing, len));
}

static void start_silently(const struct pairing *pairing, size_t len)
{
	pairing_clear(pairing, len);
	assert_ok(segment_submit(pairing->is_write, pairing_segment(pairing, len), NULL));
}

static void assert_fence_follows_the_data(const struct pairing *pairing, size_t len)
{
	struct outcome *noted = outcome_with(FABRT_FENCE);

	pairing_watch(pairing, pairing->is_write ? len : 0);
	start_silently(pairing, len);
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, &noted->op));
	assert_ends(noted, 0);
	assert_moved(pairing, len);
	if (pairing->is_write)
		assert_equal(last_item(ITEM_MESSAGE)->watched, pairing_digest(pairing, len));
}

static void assert_flush_follows_the_data(size_t len)
{
	each_pairing(pairing) start_silently(pairing, len);
	assert_ok(flush_now());
	each_pairing(pairing) assert_moved(pairing, len);
}

Scenario(transfers, are_visible_at_a_notify_a_fence_and_a_flush)
{
	pairings_open(MEDIUM);
	for (size_t len = SMALL; len <= MEDIUM; len += MEDIUM - SMALL) {
		each_pairing(pairing)
		{
			if (pairing->is_write)
				assert_notify_follows_the_data(pairing, len);
			assert_fence_follows_the_data(pairing, len);
		}
		assert_flush_follows_the_data(len);
	}
	assert_equal(journal_count(pair.events, FABRT_EVENT_ERROR), 0);
}

static void await_in_host_loop(int epoll, const struct outcome *outcome)
{
	struct epoll_event event;

	while (outcome->calls == 0) {
		if (TEMP_FAILURE_RETRY(epoll_wait(epoll, &event, 1, WAIT_TIMEOUT_MS)) != 1)
			fail_at(SOURCE_LINE(outcome), "a wake-up was lost");
		cr_assert_geq(fabrt_step(pair.rt, 0), 0);
	}
	assert_ok(outcome->result.status);
}

Scenario(transfers, finish_inside_another_event_loop)
{
	struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
	int epoll = epoll_create1(EPOLL_CLOEXEC);

	pairings_open(MEDIUM);
	assert_ok(epoll_ctl(epoll, EPOLL_CTL_ADD, fabrt_fd(pair.rt), &interest));
	each_pairing(pairing)
	{
		pairing_clear(pairing, MEDIUM);
		await_in_host_loop(epoll, pairing_start(pairing, MEDIUM, 0));
		assert_moved(pairing, MEDIUM);
	}
	close(epoll);
}
