#include "model/atomics.h"

#include "core/arena.h"
#include "core/dice.h"
#include "core/report.h"
#include "model/aim.h"

/* A word of 4 bytes has digits of 4 bits, and one of 8 bytes digits of 8. */
enum {
	DIGITS = 8
};

struct counter {
	struct aim aim;
	unsigned digits_taken;
};

struct addition {
	struct job job;
	struct counter *counter;
	uint64_t one; /* in its digit */
	bool is_misaligned;
};

static const struct addition *addition_of(const struct job *job)
{
	return container_of(job, const struct addition, job);
}

static uint64_t checked_word(const struct counter *counter)
{
	const struct slice *slice = &counter->aim.slice;
	uint64_t word = slice_word(slice);
	uint64_t ones = slice->len == 4 ? 0x11111111 : UINT64_C(0x0101010101010101);
	CHECK(!(word & ~ones), "an atomic has been applied twice: its word is 0x%zx", (size_t)word);
	return word;
}

static bool is_applied(const struct job *job)
{
	return checked_word(addition_of(job)->counter) & addition_of(job)->one;
}

static bool explains(const struct job *job, int status)
{
	const struct addition *addition = addition_of(job);
	return (status == -EINVAL && addition->is_misaligned) ||
	       aim_explains(&addition->counter->aim, job->side, status);
}

static void check_end(struct job *job, const fabrt_result_t *result)
{
	if (result->status < 0 || job_is_silent(job))
		return;
	uint64_t earlier = checked_word(addition_of(job)->counter) & (addition_of(job)->one - 1);
	CHECK(result->value == earlier, JOB " finds 0x%zx, not 0x%zx", JOB_OF(job),
	      (size_t)result->value, (size_t)earlier);
}

static struct counter *choose_counter(struct side *side)
{
	if (side->counter && side->counter->digits_taken < DIGITS && dice_percent(90))
		return side->counter;
	struct counter *counter = arena_new(sizeof *counter);
	slice_init(&counter->aim.slice, SLICE_WORD, dice_percent(50) ? 4 : 8, NULL);
	side->counter = aim_choose(&counter->aim, side, FABRT_REMOTE_ATOMIC) ? counter : NULL;
	return side->counter;
}

void atomics_add(struct side *side)
{
	static const struct job_kind kind = {.name = "atomic",
					     .is_queued = true,
					     .is_ordered = true,
					     .shows_effect = is_applied,
					     .is_complete = is_applied,
					     .explains_refusal = explains,
					     .explains_failure = explains,
					     .check_end = check_end};
	struct counter *counter = choose_counter(side);
	if (!counter)
		return;
	const struct aim *aim = &counter->aim;
	uint32_t width = (uint32_t)aim->slice.len;
	struct addition *addition = job_new(sizeof *addition, &kind, side->node, side);
	addition->counter = counter;
	addition->one = UINT64_C(1) << width * counter->digits_taken;
	addition->is_misaligned = !aim->has_bad_range && dice_percent(plan.mistake_chance / 2);
	fabrt_atomic_t what = {.kind = FABRT_ATOMIC_ADD, .width = width, .operand = addition->one};
	int rc = fabrt_atomic(side->node->rt, side->peer, &what, &aim->key,
			      aim->offset + addition->is_misaligned, &addition->job.options);
	counter->digits_taken += job_submitted(&addition->job, rc);
}
