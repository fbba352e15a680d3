/* Paged writes and reads. */
#include "harness.h"

enum {
	POOL_PAGES = 48,
	MOVED = 20,
	LAYERS = 3,
};

static void pick_pages(uint32_t picked[MOVED], uint64_t seed)
{
	uint32_t all[POOL_PAGES];

	for (uint32_t i = 0; i < POOL_PAGES; i++)
		all[i] = i;
	for (size_t i = 0; i < MOVED; i++) {
		size_t other = i + random_next(&seed) % (POOL_PAGES - i);

		picked[i] = all[other];
		all[other] = all[i];
	}
}

static int pages_now(bool is_write, const fabrt_pages_t *pages)
{
	struct outcome *outcome = outcome_new();

	return settle(outcome, (is_write ? fabrt_write_pages : fabrt_read_pages)(
				       pair.rt, pair.peer, pages, &outcome->op));
}

/* Locally each layer has its own pool. In the target, the layers of a page are adjacent. */
static void assert_layers_move(size_t page_size, bool is_write)
{
	size_t len = page_size * POOL_PAGES * LAYERS;
	uint8_t *local_pages = pattern_new(len, 1), *remote_pages = pair.target_memory;
	uint8_t *expected = buffer_new(len);
	uint32_t local[MOVED], remote[MOVED];
	fabrt_pages_t pages = {.local = local,
			       .key = pair.key,
			       .remote = remote,
			       .count = MOVED,
			       .page_size = page_size,
			       .remote_stride = page_size * LAYERS};

	pattern_fill(remote_pages, len, 2);
	memcpy(expected, is_write ? remote_pages : local_pages, len);
	pick_pages(local, page_size);
	pick_pages(remote, page_size + 1);
	for (size_t layer = 0; layer < LAYERS; layer++) {
		pages.addr = local_pages + layer * POOL_PAGES * page_size;
		pages.offset = layer * page_size;
		for (size_t i = 0; i < MOVED; i++) {
			size_t near = (layer * POOL_PAGES + local[i]) * page_size;
			size_t far = ((size_t)remote[i] * LAYERS + layer) * page_size;

			memcpy(expected + (is_write ? far : near),
			       is_write ? local_pages + near : remote_pages + far, page_size);
		}
		assert_ok(pages_now(is_write, &pages));
	}
	assert_bytes(is_write ? remote_pages : local_pages, expected, len);
}

Scenario(pages, each_layers_pages_move_and_no_other_byte)
{
	static const size_t sizes[] = {1, 4 * KIB, 20 * KIB + 3};

	pair_open();
	for (size_t i = 0; i < 2 * LENGTH(sizes); i++) {
		in_case("%s of %zu-byte pages", i % 2 ? "a write" : "a read", sizes[i / 2]);
		assert_layers_move(sizes[i / 2], i % 2);
	}
}

Scenario(pages, the_indexes_are_copied_and_one_notification_follows_all_pages)
{
	enum {
		PAGE = 4096
	};
	uint8_t *data = pattern_new((size_t)3 * PAGE, 1);
	uint32_t remote[] = {7, 2, 3};
	struct outcome *written = outcome_with(FABRT_NOTIFY);
	fabrt_pages_t pages = {.addr = data, .remote = remote, .count = 3, .page_size = PAGE};

	pair_open();
	pair.target->shared->watched_len = (size_t)8 * PAGE;
	pages.key = pair.key;
	written->op.notify = 9;
	assert_ok(fabrt_write_pages(pair.rt, pair.peer, &pages, &written->op));
	memset(remote, 0, sizeof(remote));
	memset(&pages, 0, sizeof(pages));
	assert_ends(written, 0);
	assert_bytes(pair.target_memory + 7 * PAGE, data, PAGE);
	assert_bytes(pair.target_memory + 2 * PAGE, data + PAGE, (size_t)2 * PAGE);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_NOTIFY), 1);
	assert_equal(journal_find(pair.target_journal, FABRT_EVENT_NOTIFY, 0)->watched,
		     digest_of(pair.target_memory, (size_t)8 * PAGE));
}

static void assert_refused(fabrt_pages_t pages, int status)
{
	pages.key = pair.key;
	assert_status(fabrt_write_pages(pair.rt, pair.peer, &pages, never()), status);
	assert_status(fabrt_read_pages(pair.rt, pair.peer, &pages, never()), status);
}

Scenario(pages, bad_pages_are_refused_before_any_moves)
{
	static const uint32_t far[] = {0, UINT32_MAX};
	uint8_t *data = pattern_new(64, 1);
	const fabrt_pages_t good = {.addr = data, .count = 2, .page_size = 32};
	fabrt_pages_t bad[9];

	pair_open();
	for (size_t i = 0; i < LENGTH(bad); i++)
		bad[i] = good;
	bad[0].page_size = 0;
	bad[1].local_stride = 31;
	bad[2].remote_stride = 31;
	bad[3].reserved[2] = 1;
	bad[4].addr = NULL;
	bad[5].remote = bad[6].local = bad[7].local = far;
	bad[5].remote_stride = bad[6].local_stride = SIZE_MAX / 2;
	bad[7].mem = register_local(data, 64, 0).mem;
	bad[8].offset = UINT64_MAX - 40;
	for (size_t i = 0; i < LENGTH(bad); i++) {
		in_case("case %zu", i);
		assert_refused(bad[i], i < 5 ? -EINVAL : -ERANGE);
	}
	assert_refused((fabrt_pages_t){.addr = data, .count = MIB + 1, .page_size = 1}, -E2BIG);
	assert_status(fabrt_write_pages(pair.rt, pair.peer, NULL, never()), -EINVAL);
	assert_status(fabrt_write_pages(pair.rt, pair.peer, &good, never()), -EINVAL); /* no key */
	assert_ok(pages_now(true, &(fabrt_pages_t){.key = pair.key, .page_size = 32}));
	assert_filled(pair.target_memory, 64, 0);
}

Scenario(pages, a_page_past_the_keys_end_fails_the_operation_and_not_the_peer)
{
	static const uint32_t remote[] = {TARGET_MEMORY / 4096};
	fabrt_pages_t pages = {
		.addr = buffer_new(4096), .remote = remote, .count = 1, .page_size = 4096};

	pair_open();
	pages.key = pair.key;
	assert_status(pages_now(true, &pages), -ERANGE);
	assert_status(pages_now(false, &pages), -ERANGE);
	assert_echoes(pair.rt, pair.peer);
}
