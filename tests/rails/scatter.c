#include "scatter.h"

#include "rig.h"

/* The two counts have no common factor, so each region meets each of the other side's. */
enum {
	LOCAL_REGIONS = 7,
	REMOTE_REGIONS = 5,
};

#define STEP ((size_t)256)
#define REGION (MAX_SCATTERED * STEP)

static struct rail_list list_in_turn(const struct rail_list *lists, size_t turn)
{
	size_t count = 1;

	while (lists[count].count > 0)
		count++;
	return lists[turn % count];
}

struct scatter *scatter_new(const struct rail_list *local, const struct rail_list *remote)
{
	struct scatter *scatter = buffer_new(sizeof(*scatter));
	uint8_t *source = pattern_new(LOCAL_REGIONS * REGION, next_moment());
	const fabrt_key_t *keys[REMOTE_REGIONS];

	scatter->peer = pair.peer;
	scatter->target_memory = pair.target_memory;
	for (size_t i = 0; i < LOCAL_REGIONS; i++)
		register_local_on(source + i * REGION, REGION, list_in_turn(local, i));
	for (size_t i = 0; i < REMOTE_REGIONS; i++)
		keys[i] = &target_register_on(i * REGION, REGION, list_in_turn(remote, i))->key;
	for (size_t i = 0; i < MAX_SCATTERED; i++) {
		scatter->segments[i] = (fabrt_segment_t){
			.addr = source + i % LOCAL_REGIONS * REGION + i * STEP,
			.len = SMALL,
			.key = keys[i % REMOTE_REGIONS],
			.offset = i * STEP,
		};
		scatter->lands_at[i] = pair.target_memory + i % REMOTE_REGIONS * REGION + i * STEP;
	}
	return scatter;
}

struct outcome *scatter_start(struct scatter *scatter, size_t count)
{
	struct outcome *wrote = outcome_new();

	memset(scatter->target_memory, 0, REMOTE_REGIONS * REGION);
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
	for (size_t i = 0; i < REMOTE_REGIONS * REGION; i++)
		changed += scatter->target_memory[i] != 0;
	assert_equal(changed, bytes_in(scatter));
}

uint64_t turn_until_written(uint64_t writes)
{
	uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS;
	uint64_t max_held = 0;

	while (total(local_nic, writes) < writes) {
		turn_before(SOURCE_LINE(writes), deadline_ms, 1);
		if (total(local_nic, refused) == 0 && total(local_nic, held) > max_held)
			max_held = total(local_nic, held);
	}
	return max_held;
}

void await_landing_in_silence(const struct scatter *scatter)
{
	uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS;

	while (scatter_landed(scatter) < scatter->count) {
		if (now_ms() >= deadline_ms)
			fail_at(SOURCE_LINE(scatter),
				"%zu of %zu segments have landed; %zu posts are held",
				scatter_landed(scatter), scatter->count,
				(size_t)total(local_nic, held));
		usleep(200);
	}
	assert_equal(total(local_nic, held), 0);
}

void assert_lands_in_silence(struct scatter *scatter, size_t count)
{
	uint64_t writes = total(local_nic, writes);
	struct outcome *wrote = scatter_start(scatter, count);
	uint64_t held_after_a_turn;

	writes += bytes_in(scatter) / SMALL;
	held_after_a_turn = turn_until_written(writes);
	await_landing_in_silence(scatter);
	assert_equal(held_after_a_turn, 0);
	assert_ends(wrote, 0);
	assert_scattered(scatter);
	assert_equal(total(local_nic, writes), writes);
}
