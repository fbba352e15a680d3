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
	struct remote_range range;
	unsigned digits_taken;
};

struct addition {
	struct operation op;
	struct counter *counter;
	uint64_t one; /* in its digit */
	bool is_misaligned;
};

static const struct addition *addition_of(const struct operation *op)
{
	return container_of(op, const struct addition, op);
}

static uint64_t checked_word(const struct counter *counter)
{
	const struct buffer *buffer = &counter->range.buffer;
	uint64_t word = buffer_word(buffer);
	uint64_t ones = buffer->len == 4 ? 0x11111111 : UINT64_C(0x0101010101010101);
	CHECK(!(word & ~ones), "an atomic has been applied twice: its word is 0x%zx", (size_t)word);
	return word;
}

static bool is_applied(const struct operation *op)
{
	return checked_word(addition_of(op)->counter) & addition_of(op)->one;
}

static bool atomic_explains(const struct operation *op, int status)
{
	const struct addition *addition = addition_of(op);
	return (status == -EINVAL && addition->is_misaligned) ||
	       remote_range_explains(&addition->counter->range, op->side, status);
}

static void check_atomic_end(struct operation *op, const fabrt_result_t *result)
{
	if (result->status < 0 || operation_is_silent(op))
		return;
	uint64_t earlier = checked_word(addition_of(op)->counter) & (addition_of(op)->one - 1);
	CHECK(result->value == earlier, OP_FORMAT " finds 0x%zx, not 0x%zx", OP_ARGS(op),
	      (size_t)result->value, (size_t)earlier);
}

static struct counter *choose_counter(struct side *side)
{
	if (side->counter && side->counter->digits_taken < DIGITS && rng_percent(90))
		return side->counter;
	struct counter *counter = arena_new(sizeof *counter);
	buffer_init(&counter->range.buffer, BUFFER_WORD, rng_percent(50) ? 4 : 8, NULL);
	side->counter =
		remote_range_choose(&counter->range, side, FABRT_REMOTE_ATOMIC) ? counter : NULL;
	return side->counter;
}

void atomics_add(struct side *side)
{
	static const struct operation_kind kind = {.name = "atomic",
						   .is_queued = true,
						   .is_ordered = true,
						   .shows_effect = is_applied,
						   .is_complete = is_applied,
						   .explains_refusal = atomic_explains,
						   .explains_failure = atomic_explains,
						   .check_end = check_atomic_end};
	struct counter *counter = choose_counter(side);
	if (!counter)
		return;
	const struct remote_range *range = &counter->range;
	uint32_t width = (uint32_t)range->buffer.len;
	struct addition *addition = operation_new(sizeof *addition, &kind, side->node, side);
	addition->counter = counter;
	addition->one = UINT64_C(1) << width * counter->digits_taken;
	addition->is_misaligned = !range->has_bad_range && rng_percent(config.mistake_chance / 2);
	fabrt_atomic_t what = {.kind = FABRT_ATOMIC_ADD, .width = width, .operand = addition->one};
	int rc = fabrt_atomic(side->node->rt, side->peer, &what, &range->key,
			      range->offset + addition->is_misaligned, &addition->op.options);
	counter->digits_taken += operation_submitted(&addition->op, rc);
}
