/* What small operations cost: frames, allocations and system calls, counted and never timed. */
#include <unistd.h>

#include "allocations.h"
#include "harness.h"
#include "tracer.h"

enum kind {
	SEND,
	CALL,
	ATOMIC,
	WRITE,
	READ,
	KINDS,
};

enum {
	BATCH = 64,
	WIDE_BATCH = 256,
	ROUNDS = 20,
	MAX_PASSES = 12,
};

static size_t outstanding;
static uint64_t words[WIDE_BATCH];

static void count_down(void *arg, const fabrt_result_t *result)
{
	(void)arg;
	assert_ok(result->status);
	outstanding--;
}

static int submit(enum kind kind, size_t index)
{
	static const fabrt_atomic_t add = {.kind = FABRT_ATOMIC_ADD, .width = 8, .operand = 1};
	static const fabrt_op_t op = {.done = count_down};
	uint64_t *word = &words[index];
	uint64_t offset = 64 * index;

	switch (kind) {
	case SEND:
		return fabrt_send(pair.rt, pair.peer, METHOD_ECHO, word, 8, &op);
	case CALL:
		return fabrt_call(pair.rt, pair.peer, METHOD_ECHO, word, 8, &op);
	case ATOMIC:
		return fabrt_atomic(pair.rt, pair.peer, &add, pair.key, offset, &op);
	case WRITE:
		return fabrt_write(pair.rt, pair.peer, word, 8, pair.key, offset, &op);
	default:
		return fabrt_read(pair.rt, pair.peer, word, 8, pair.key, offset, &op);
	}
}

/* With rma=native even a small write or read is a post of its own. */
static size_t framed_kinds(void)
{
	return transfer_is_native(8, false) ? WRITE : KINDS;
}

/* Submits `kinds` kinds of operation, starting at kind `first`, all in one turn. Allocates nothing
 * itself. */
static void run_batch(size_t count, size_t first, size_t kinds)
{
	uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS;

	outstanding = count;
	for (size_t i = 0; i < count; i++)
		assert_ok(submit((enum kind)(first + i % kinds), i));
	while (outstanding > 0)
		turn_before(SOURCE_LINE(outstanding == 0), deadline_ms, WAIT_TIMEOUT_MS);
}

static void assert_shares_frames(size_t first, size_t kinds)
{
	static const char *const names[] = {"frames.sent", "frames.received", "rail.*.posts",
					    "rail.*.doorbells"};
	uint64_t before[LENGTH(names)];

	for (size_t i = 0; i < LENGTH(names); i++)
		before[i] = counter(pair.rt, names[i]);
	for (int round = 0; round < ROUNDS; round++)
		run_batch(BATCH, first, kinds);
	for (size_t i = 0; i < LENGTH(names); i++) {
		in_case("%s, for %zu kinds from %zu", names[i], kinds, first);
		assert_at_least(counter(pair.rt, names[i]) - before[i], ROUNDS);
		/* One frame for the batch, and perhaps one header-only frame with an ack. */
		assert_at_most(counter(pair.rt, names[i]) - before[i], 2 * ROUNDS + 2);
	}
}

Scenario(batching, a_turns_operations_share_a_frame_and_so_do_their_answers)
{
	need_target_to_serve();
	unsetenv("FABRT_PROGRESS"); /* on either side, a progress thread may split a batch */
	inject_no_errors();
	pair_open();
	run_batch(BATCH, SEND, KINDS);
	for (size_t kind = 0; kind < framed_kinds(); kind++)
		assert_shares_frames(kind, 1);
	assert_shares_frames(SEND, framed_kinds());
}

/* Each burst would fit in one small frame. It stays whole only if an ack is late. */
Scenario(batching, a_long_burst_leaves_in_two_frames_so_that_both_sides_work_at_once)
{
	unsetenv("FABRT_PROGRESS"); /* a progress thread may send before the burst is complete */
	pair_open();
	run_batch(1, SEND, 1);
	uint64_t before = counter(pair.rt, "frames.sent");
	for (int round = 0; round < ROUNDS; round++)
		run_batch(2 * (size_t)BATCH, SEND, 1);
	assert_at_least(counter(pair.rt, "frames.sent") - before, ROUNDS * 3 / 2);
}

static void run_rounds(size_t kinds)
{
	for (int round = 0; round < ROUNDS; round++)
		run_batch(WIDE_BATCH, SEND, kinds);
}

Scenario(batching, small_operations_allocate_nothing_in_steady_state)
{
	static atomic_size_t allocations;
	size_t before, passes = 0;

	inject_no_errors();
	allocations_count_in(&allocations);
	pair_open();
	/* Otherwise each native transfer would have to register its memory. */
	if (rails_are_on_nics())
		register_local(words, sizeof(words), 0);
	run_rounds(KINDS);
	assert_at_least(allocations, 1);
	assert_at_least(pair.target->shared->allocations, 1);

	/* A pool grows whenever more is under way than ever before, which soon stops happening. */
	do {
		assert_at_most(++passes, MAX_PASSES);
		before = allocations + pair.target->shared->allocations;
		run_rounds(KINDS);
	} while (allocations + pair.target->shared->allocations != before);
}

static void assert_few_system_calls(pid_t pid)
{
	struct tracer *tracer = tracer_start(pid);
	size_t calls;

	run_rounds(framed_kinds());
	calls = tracer_finish(tracer);
	assert_at_least(calls, ROUNDS);
	assert_at_most(calls, ROUNDS * WIDE_BATCH / 5);
}

Scenario(batching, system_calls_go_by_the_batch_not_by_the_operation)
{
	unsetenv("FABRT_PROGRESS"); /* on either side, a progress thread may split a batch */
	inject_no_errors();
	/* Spinning and polling make system calls for as long as the other side takes. */
	pair_open_with("spin_us=0 min_poll_us=5000", "spin_us=0 min_poll_us=5000");
	run_rounds(framed_kinds());
	in_case("the caller");
	assert_few_system_calls(getpid());
	in_case("the target");
	assert_few_system_calls(pair.target->pid);
}

/* Large frames need large receives, which would cost the other side hundreds of KiB. */
Scenario(batching, bursts_of_small_messages_stay_in_small_frames)
{
	enum {
		BURST = 4096
	};
	const uint8_t message[64] = {0};

	if (rail_count() > 1)
		cr_skip_test("several links have large receives from the start");
	pair_open();
	for (int round = 0; round < 3; round++) {
		uint64_t before = counter(pair.rt, "frames.sent");

		for (int i = 0; i < BURST; i++)
			assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, message,
					     sizeof(message), NULL));
		assert_ok(flush_now());
		assert_at_least(counter(pair.rt, "frames.sent") - before,
				BURST * sizeof(message) / (8 * KIB));
	}
}
