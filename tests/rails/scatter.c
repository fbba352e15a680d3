#include "scatter.h"

#include "rig.h"

/* The two counts have no common factor, so each region meets each of the other side's. */
enum {
	REGIONS_HERE = 7,
	REGIONS_THERE = 5,
};

#define STEP ((size_t)256)
#define REGION (MOST_SCATTERED * STEP)

static struct rail_list list_in_turn(const struct rail_list *lists, size_t turn)
{
	size_t count = 1;

	while (lists[count].count > 0)
		count++;
	return lists[turn % count];
}

struct scatter *scatter_new(const struct rail_list *here, const struct rail_list *there)
{
	struct scatter *scatter = buffer_new(sizeof(*scatter));
	uint8_t *source = pattern_new(REGIONS_HERE * REGION, next_moment());
	const fabrt_key_t *keys[REGIONS_THERE];

	scatter->peer = pair.peer;
	scatter->target_memory = pair.target_memory;
	for (size_t i = 0; i < REGIONS_HERE; i++)
		register_here_on(source + i * REGION, REGION, list_in_turn(here, i));
	for (size_t i = 0; i < REGIONS_THERE; i++)
		keys[i] = &target_register_on(i * REGION, REGION, list_in_turn(there, i))->key;
	for (size_t i = 0; i < MOST_SCATTERED; i++) {
		scatter->segments[i] = (fabrt_segment_t){
			.addr = source + i % REGIONS_HERE * REGION + i * STEP,
			.len = SMALL,
			.key = keys[i % REGIONS_THERE],
			.offset = i * STEP,
		};
		scatter->lands_at[i] = pair.target_memory + i % REGIONS_THERE * REGION + i * STEP;
	}
	return scatter;
}

struct outcome *scatter_start(struct scatter *scatter, size_t count)
{
	struct outcome *wrote = outcome_new();

	memset(scatter->target_memory, 0, REGIONS_THERE * REGION);
	scatter->count = count;
	assert_ok(fabrt_writev(pair.rt, scatter->peer, scatter->segments, count, &wrote->op));
	return wrote;
}

size_t scatter_landed(const struct scatter *scatter)
{
	size_t landed = 0;

	for (size_t i = 0; i < scatter->count; i++) {
		const fabrt_segment_t *segment = &scatter->segments[i];

		landed += memcmp(scatter->lands_at[i], segment->addr, segment->len) == 0;
	}
	return landed;
}

static size_t bytes_in(const struct scatter *scatter)
{
	size_t bytes = 0;

	for (size_t i = 0; i < scatter->count; i++)
		bytes += scatter->segments[i].len;
	return bytes;
}

void assert_scattered(const struct scatter *scatter)
{
	size_t changed = 0;

	assert_equal(scatter_landed(scatter), scatter->count);
	for (size_t i = 0; i < REGIONS_THERE * REGION; i++)
		changed += scatter->target_memory[i] != 0;
	assert_equal(changed, bytes_in(scatter));
}

uint64_t turn_until_written(uint64_t writes)
{
	uint64_t deadline_ms = now_ms() + PATIENCE_MS;
	uint64_t most_held = 0;

	while (total(near, writes) < writes) {
		turn_before(PLACE(writes), deadline_ms, 1);
		if (total(near, refused) == 0 && total(near, held) > most_held)
			most_held = total(near, held);
	}
	return most_held;
}

void await_landing_in_silence(const struct scatter *scatter)
{
	uint64_t deadline_ms = now_ms() + PATIENCE_MS;

	while (scatter_landed(scatter) < scatter->count) {
		if (now_ms() >= deadline_ms)
			fail_at(PLACE(scatter),
				"%zu of %zu segments have landed; %zu posts are held",
				scatter_landed(scatter), scatter->count, (size_t)total(near, held));
		usleep(200);
	}
	assert_equal(total(near, held), 0);
}

void assert_lands_in_silence(struct scatter *scatter, size_t count)
{
	uint64_t writes = total(near, writes);
	struct outcome *wrote = scatter_start(scatter, count);
	uint64_t held_after_a_turn;

	writes += bytes_in(scatter) / SMALL;
	held_after_a_turn = turn_until_written(writes);
	await_landing_in_silence(scatter);
	assert_equal(held_after_a_turn, 0);
	assert_ends(wrote, 0);
	assert_scattered(scatter);
	assert_equal(total(near, writes), writes);
}
