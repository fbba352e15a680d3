/* Atomics. */
#include <inttypes.h>
#include <pthread.h>

#include "harness.h"

/* The operands differ in sign at one width and not at the other, and their sum carries between the
 * halves. */
static const uint64_t values[] = {
	0,	    1, 0x7fffffff, 0x80000000, 0xffffffff, 0x1234567800000001, 0x8000000000000005,
	UINT64_MAX,
};

static uint64_t cut(uint64_t value, uint32_t width)
{
	return width == 4 ? (uint32_t)value : value;
}

static int64_t as_signed(uint64_t value, uint32_t width)
{
	return width == 4 ? (int32_t)value : (int64_t)value;
}

static uint64_t expected_after(const fabrt_atomic_t *what, uint64_t old)
{
	uint64_t operand = cut(what->operand, what->width);
	bool is_below = as_signed(operand, what->width) < as_signed(old, what->width);
	const uint64_t results[] = {
		[FABRT_ATOMIC_LOAD] = old,
		[FABRT_ATOMIC_SWAP] = operand,
		[FABRT_ATOMIC_CSWAP] = old == cut(what->expected, what->width) ? operand : old,
		[FABRT_ATOMIC_ADD] = old + operand,
		[FABRT_ATOMIC_AND] = old & operand,
		[FABRT_ATOMIC_OR] = old | operand,
		[FABRT_ATOMIC_XOR] = old ^ operand,
		[FABRT_ATOMIC_MIN] = is_below ? operand : old,
		[FABRT_ATOMIC_MAX] = is_below ? old : operand,
		[FABRT_ATOMIC_UMIN] = operand < old ? operand : old,
		[FABRT_ATOMIC_UMAX] = operand < old ? old : operand,
	};

	return cut(results[what->kind], what->width);
}

static void store(uint8_t *at, uint64_t value, uint32_t width)
{
	uint32_t half = (uint32_t)value;

	memcpy(at, width == 4 ? (void *)&half : (void *)&value, width);
}

static void assert_applies(fabrt_atomic_t what, uint64_t before)
{
	const size_t offset = 8 + what.width;
	uint8_t expected[32];
	uint64_t old;

	in_case("kind %u, width %u, on %#" PRIx64 " with %#" PRIx64 ", expecting %#" PRIx64,
		what.kind, what.width, before, what.operand, what.expected);
	before = cut(before, what.width);
	memset(pair.target_memory, POISON, sizeof(expected));
	memset(expected, POISON, sizeof(expected));
	store(pair.target_memory + offset, before, what.width);
	store(expected + offset, expected_after(&what, before), what.width);

	assert_ok(atomic_now(what, pair.key, offset, &old));
	assert_equal(old, before);
	assert_bytes(pair.target_memory, expected, sizeof(expected));
}

static void assert_applies_to_all_values(uint32_t kind, uint32_t width)
{
	for (size_t i = 0; i < LENGTH(values); i++) {
		for (size_t j = 0; j < LENGTH(values); j++) {
			fabrt_atomic_t what = {.kind = kind, .width = width, .operand = values[j]};

			if (kind == FABRT_ATOMIC_CSWAP) {
				what.expected = values[j];
				what.operand = 0x1122334455667788;
			}
			assert_applies(what, values[i]);
		}
	}
}

Scenario(atomics, every_kind_works_at_both_widths)
{
	pair_open();
	for (uint32_t kind = FABRT_ATOMIC_LOAD; kind <= FABRT_ATOMIC_UMAX; kind++) {
		assert_applies_to_all_values(kind, 4);
		assert_applies_to_all_values(kind, 8);
	}
}

static int add_one(uint32_t width, const fabrt_key_t *key, uint64_t offset)
{
	fabrt_atomic_t what = {.kind = FABRT_ATOMIC_ADD, .width = width, .operand = 1};

	return atomic_now(what, key, offset, NULL);
}

Scenario(atomics, a_bad_kind_width_or_alignment_is_invalid)
{
	static const uint32_t bad_widths[] = {0, 1, 2, 3, 16};
	fabrt_atomic_t unknown = {.kind = FABRT_ATOMIC_UMAX + 1, .width = 8, .operand = 1};
	const fabrt_key_t *shifted;

	pair_open();
	assert_status(atomic_now(unknown, pair.key, 0, NULL), -EINVAL);
	for (size_t i = 0; i < LENGTH(bad_widths); i++)
		assert_status(add_one(bad_widths[i], pair.key, 0), -EINVAL);
	assert_status(add_one(4, pair.key, 2), -EINVAL);
	assert_status(add_one(8, pair.key, 4), -EINVAL);

	/* It is the address that must be aligned, not the offset. */
	shifted = &target_register(3, 64, ALL_RIGHTS)->key;
	assert_status(add_one(8, shifted, 0), -EINVAL);
	assert_filled(pair.target_memory, 64, 0);
	assert_ok(add_one(8, shifted, 5));
	assert_equal(*(_Atomic uint64_t *)(pair.target_memory + 8), 1);
}

Scenario(atomics, take_effect_in_order_with_messages)
{
	const uint64_t count = 300;
	uint8_t *filler = buffer_new(200 * KIB);
	struct outcome *swapped[300];

	pair_open();
	pair.target->shared->watched_len = sizeof(uint64_t);
	for (uint64_t i = 0; i < count; i++) {
		fabrt_atomic_t swap = {.kind = FABRT_ATOMIC_SWAP, .width = 8, .operand = i + 1};

		swapped[i] = outcome_new();
		(i % 2 ? start_send : start_call)(METHOD_NOTE, filler, i % 30 ? 8 : 200 * KIB);
		assert_ok(fabrt_atomic(pair.rt, pair.peer, &swap, pair.key, 0, &swapped[i]->op));
	}
	for (uint64_t i = 0; i < count; i++) {
		assert_ends(swapped[i], 0);
		assert_equal(swapped[i]->result.value, i);
		assert_equal(await_item(pair.target_journal, ITEM_MESSAGE, i)->watched,
			     digest_of(&i, sizeof(i)));
	}
}

struct counters {
	_Atomic uint64_t wide;
	_Atomic uint32_t narrow;
};

struct rival {
	struct counters *counters;
	atomic_bool stop;
	uint64_t added;
};

static void *add_until_stopped(void *arg)
{
	struct rival *rival = arg;

	for (; !rival->stop; rival->added++) {
		rival->counters->wide++;
		rival->counters->narrow++;
	}
	return NULL;
}

static void add_to_counters(fabrt_peer_t peer, uint64_t times)
{
	fabrt_atomic_t wide = {.kind = FABRT_ATOMIC_ADD, .width = 8, .operand = 1};
	fabrt_atomic_t narrow = {.kind = FABRT_ATOMIC_ADD, .width = 4, .operand = 1};

	for (uint64_t i = 0; i < times; i++) {
		assert_ok(fabrt_atomic(pair.rt, peer, &wide, pair.key, 0, NULL));
		assert_ok(fabrt_atomic(pair.rt, peer, &narrow, pair.key, 8, NULL));
	}
}

/* The thread maps the target's pages, so its atomics behave like those of a thread in the
 * target. */
Scenario(atomics, lose_no_update_to_other_peers_or_to_c11_atomics)
{
	const uint64_t rounds = 4, each = 10000;
	struct rival *rival = buffer_new(sizeof(*rival));
	fabrt_peer_t other;
	pthread_t thread;

	pair_open();
	other = connect_now(pair.rt, pair.target->address);
	rival->counters = (struct counters *)pair.target_memory;
	assert_ok(pthread_create(&thread, NULL, add_until_stopped, rival));
	turn_until(rival->counters->wide > 0);
	for (uint64_t round = 0; round < rounds; round++) {
		struct outcome *flushed = outcome_new();

		add_to_counters(pair.peer, each);
		add_to_counters(other, each);
		assert_ok(fabrt_flush(pair.rt, other, &flushed->op));
		assert_ok(flush_now());
		assert_ends(flushed, 0);
	}
	rival->stop = true;
	assert_ok(pthread_join(thread, NULL));
	assert_equal(rival->counters->wide, rival->added + 2 * rounds * each);
	assert_equal(rival->counters->narrow, (uint32_t)(rival->added + 2 * rounds * each));
}
