#include "runtime/ranges.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#include "random.h"

enum {
	RANGES = 200,
	SPACE = 3000
};

static bool covers(const struct range *range, uint64_t first, uint64_t last)
{
	return range->first <= first && range->last >= last;
}

Test(ranges, finds_a_covering_range_whenever_a_scan_does)
{
	static struct range all[RANGES];
	static bool added[RANGES];
	struct ranges ranges = {0};
	uint64_t seed = 1;
	unsigned hits = 0, wrong = 0;
	for (int step = 0; step < 50000; step++) {
		size_t i = random_below(&seed, RANGES);
		uint64_t first = random_below(&seed, SPACE), last = first + random_below(&seed, 60);
		if (added[i])
			ranges_remove(&ranges, &all[i]);
		else
			ranges_add(&ranges, &all[i], first / 8 * 8, last);
		added[i] = !added[i];

		first = random_below(&seed, SPACE);
		last = first + random_below(&seed, 30);
		bool exists = false;
		for (i = 0; i < RANGES; i++)
			exists |= added[i] && covers(&all[i], first, last);
		const struct range *found = ranges_find(&ranges, first, last);
		wrong += found ? !added[found - all] || !covers(found, first, last) : exists;
		hits += exists;
	}
	cr_assert_eq(wrong, 0);
	cr_assert(hits > 5000 && hits < 45000, "both outcomes must be common");
}

/* Some ranges start at the same address. Most searches come between two changes, which exercises
 * the index's list. */
Test(range_index, finds_what_its_tree_does_and_nothing_that_was_removed)
{
	static struct range all[RANGES];
	static bool added[RANGES];
	struct range_index range_index = {0};
	uint64_t seed = 2;
	unsigned wrong = 0, with_list = 0;
	for (int step = 0; step < 200000; step++) {
		size_t i = random_below(&seed, RANGES);
		uint64_t first = random_below(&seed, SPACE), last = first + random_below(&seed, 60);
		if (step % 8 == 0 && added[i])
			range_index_remove(&range_index, &all[i]);
		else if (step % 8 == 0)
			range_index_add(&range_index, &all[i], first / 16 * 16, last);
		added[i] ^= step % 8 == 0;

		last = first + random_below(&seed, 20);
		bool exists = ranges_find(&range_index.ranges, first, last) != NULL;
		const struct range *found = range_index_find(&range_index, first, last);
		wrong += found ? !added[found - all] || !covers(found, first, last) : exists;
		with_list += range_index.sorted_count > 0;
	}
	range_index_destroy(&range_index);
	cr_assert_eq(wrong, 0);
	cr_assert_gt(with_list, 100000);
}

static unsigned depth_of(const struct range *node)
{
	return node ? 1 + (unsigned)max_u64(depth_of(node->left), depth_of(node->right)) : 0;
}

Test(ranges, stays_shallow_when_filled_in_order)
{
	enum {
		COUNT = 100000
	};
	static struct range all[COUNT];
	struct ranges ranges = {0};
	for (uint64_t i = 0; i < COUNT; i++)
		ranges_add(&ranges, &all[i], i * 4096, i * 4096 + 4095);
	cr_assert_lt(depth_of(ranges.root), 60);
}
