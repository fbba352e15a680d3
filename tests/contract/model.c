/* Checks random operations against a plain copy of the target's memory. TEST_SEED sets the seed. */
#include <inttypes.h>
#include <stdlib.h>

#include "harness.h"

#define SPAN (4 * MIB)

enum {
	ROUNDS = 40,
	STEPS = 24,
	WINDOWS = 4,
	MAX_PARTS = 4,
};

enum action {
	WRITE,
	READ,
	SWAP,
	ACTIONS,
};

struct step {
	size_t start, len;
	struct outcome *outcome;
	const void *got; /* For a read or a swap: what came back, and what should have. */
	void *expected;
};

static uint64_t state;
static uint8_t *model;
/* Window i runs from window_start(i) to the end of the span. */
static const fabrt_key_t *window_keys[WINDOWS];

static size_t below(size_t limit)
{
	return random_next(&state) % limit;
}

static size_t window_start(size_t window)
{
	return window * (SPAN / WINDOWS - 8);
}

/* Covers the step with a few segments, each through some window that holds it. */
static size_t split(const struct step *step, uint8_t *local, fabrt_segment_t *segments)
{
	size_t count = 1 + below(MAX_PARTS);
	size_t done = 0;

	for (size_t i = 0; i < count; i++) {
		size_t len = i + 1 == count ? step->len - done : below(step->len - done + 1);
		size_t window = below(WINDOWS);

		while (window_start(window) > step->start + done)
			window--;
		segments[i] = (fabrt_segment_t){
			.addr = local + done,
			.len = len,
			.key = window_keys[window],
			.offset = step->start + done - window_start(window),
		};
		done += len;
	}
	return count;
}

static void submit_write(struct step *step)
{
	uint8_t *data = pattern_new(step->len, random_next(&state));
	fabrt_segment_t segments[MAX_PARTS];
	size_t count = split(step, data, segments);

	memcpy(model + step->start, data, step->len);
	assert_ok(fabrt_writev(pair.rt, pair.peer, segments, count, &step->outcome->op));
}

static void expect_current_bytes(struct step *step, const void *got)
{
	step->got = got;
	step->expected = memcpy(buffer_new(step->len), model + step->start, step->len);
}

static void submit_read(struct step *step)
{
	uint8_t *data = buffer_new(step->len);
	fabrt_segment_t segments[MAX_PARTS];
	size_t count = split(step, data, segments);

	expect_current_bytes(step, data);
	assert_ok(fabrt_readv(pair.rt, pair.peer, segments, count, &step->outcome->op));
}

static void submit_swap(struct step *step)
{
	fabrt_atomic_t swap = {
		.kind = FABRT_ATOMIC_SWAP, .width = 8, .operand = random_next(&state)};

	expect_current_bytes(step, &step->outcome->result.value);
	memcpy(model + step->start, &swap.operand, 8);
	assert_ok(
		fabrt_atomic(pair.rt, pair.peer, &swap, pair.key, step->start, &step->outcome->op));
}

static bool overlaps_any(const struct step *step, const struct step *earlier, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (step->start < earlier[i].start + earlier[i].len &&
		    earlier[i].start < step->start + step->len)
			return true;
	}
	return false;
}

/* A step is fenced only if it must be, so the rest run in any order that fabrt likes. */
static void submit_step(struct step *steps, size_t index)
{
	static void (*const submit[ACTIONS])(struct step *) = {
		[WRITE] = submit_write,
		[READ] = submit_read,
		[SWAP] = submit_swap,
	};
	size_t action = below(ACTIONS);
	struct step *step = &steps[index];

	step->len = action == SWAP ? 8 : below((size_t)4 << below(20));
	step->start = below(SPAN - step->len + 1);
	if (action == SWAP)
		step->start -= step->start % 8;
	step->outcome = outcome_with(overlaps_any(step, steps, index) ? FABRT_FENCE : 0);
	if (index % 2) /* so that it may take effect inside its submit, on mapped memory */
		step->outcome->op.ticket = NULL;
	submit[action](step);
}

static void run_round(void)
{
	struct step steps[STEPS] = {0};

	for (size_t i = 0; i < STEPS; i++) {
		submit_step(steps, i);
		if (below(4) == 0)
			turn(0);
	}
	for (size_t i = 0; i < STEPS; i++) {
		assert_ends(steps[i].outcome, 0);
		if (steps[i].got)
			assert_bytes(steps[i].got, steps[i].expected, steps[i].len);
	}
	assert_bytes(pair.target_memory, model, SPAN);
}

Scenario(model, random_operations_match_plain_memory)
{
	const char *chosen = getenv("TEST_SEED");
	uint64_t seed = chosen ? strtoull(chosen, NULL, 0) : 1;

	pair_open();
	state = seed;
	model = buffer_new(SPAN);
	for (size_t i = 0; i < WINDOWS; i++)
		window_keys[i] = &target_window(pair.target->shared->mem, window_start(i),
						SPAN - window_start(i), ALL_RIGHTS)
					  ->key;
	for (int round = 0; round < ROUNDS; round++) {
		in_case("TEST_SEED=%" PRIu64 ", round %d", seed, round);
		run_round();
	}
}
