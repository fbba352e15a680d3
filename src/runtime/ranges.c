/* An interval tree: a treap, ordered by `first`, whose nodes record their subtree's max_last. */
#include "runtime/ranges.h"

#include "runtime/heap.h"

/* Hashes the insertion order, so that no pattern of keys unbalances the tree. */
static uint64_t priority(const struct range *range)
{
	uint64_t mixed = range->serial * UINT64_C(0x9e3779b97f4a7c15);
	return (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static bool precedes(const struct range *a, const struct range *b)
{
	return a->first != b->first ? a->first < b->first : a->serial < b->serial;
}

static struct range *with_max_last(struct range *node)
{
	node->max_last = node->last;
	if (node->left)
		node->max_last = max_u64(node->max_last, node->left->max_last);
	if (node->right)
		node->max_last = max_u64(node->max_last, node->right->max_last);
	return node;
}

/* Everything in @left precedes everything in @right. */
static struct range *join(struct range *left, struct range *right)
{
	if (!left || !right)
		return left ? left : right;
	if (priority(left) > priority(right)) {
		left->right = join(left->right, right);
		return with_max_last(left);
	}
	right->left = join(left, right->left);
	return with_max_last(right);
}

/* Splits @tree into the nodes before and after @pivot, and leaves the pivot itself out. */
static void split(struct range *tree, const struct range *pivot, struct range **before,
		  struct range **after)
{
	if (!tree) {
		*before = *after = NULL;
	} else if (tree == pivot) {
		*before = tree->left;
		*after = tree->right;
	} else if (precedes(tree, pivot)) {
		split(tree->right, pivot, &tree->right, after);
		*before = with_max_last(tree);
	} else {
		split(tree->left, pivot, before, &tree->left);
		*after = with_max_last(tree);
	}
}

void ranges_add(struct ranges *ranges, struct range *range, uint64_t first, uint64_t last)
{
	struct range *before, *after;
	*range = (struct range){
		.first = first, .last = last, .max_last = last, .serial = ++ranges->added};
	split(ranges->root, range, &before, &after);
	ranges->root = join(join(before, range), after);
}

void ranges_remove(struct ranges *ranges, struct range *range)
{
	struct range *before, *after;
	split(ranges->root, range, &before, &after);
	ranges->root = join(before, after);
}

struct range *ranges_find(const struct ranges *ranges, uint64_t first, uint64_t last)
{
	struct range *node = ranges->root;
	while (node && node->max_last >= last) {
		if (node->first <= first && node->last >= last)
			return node;
		/* If this node starts early enough, so does its left subtree: check max_last. */
		bool go_left = node->first > first || (node->left && node->left->max_last >= last);
		node = go_left ? node->left : node->right;
	}
	return NULL;
}

struct range *ranges_next(const struct ranges *ranges, uint64_t value)
{
	struct range *next = NULL;
	for (struct range *node = ranges->root; node;) {
		if (node->first > value)
			next = node;
		node = node->first > value ? node->left : node->right;
	}
	return next;
}

/* ---- Range index ---- */

enum {
	MIN_RANGES_TO_SORT = 64,
	/* Copying this many ranges to the arrays costs about as much as one search of the tree. */
	RANGES_PER_FIND = 8,
};

struct sorted_range {
	uint64_t last;
	struct range *range; /* NULL once removed */
};

void range_index_destroy(struct range_index *index)
{
	heap_free(index->firsts);
	heap_free(index->sorted);
	index->firsts = NULL;
	index->sorted = NULL;
	index->sorted_count = 0;
}

static void append_in_order(struct range_index *index, struct range *tree)
{
	for (; tree; tree = tree->right) {
		append_in_order(index, tree->left);
		index->firsts[index->sorted_count] = tree->first;
		index->sorted[index->sorted_count++] = (struct sorted_range){tree->last, tree};
	}
}

/* Among ranges with the same `first`, a search sees only the last array element, so a removal need
 * not clear the others. If allocation fails, searches keep using the tree. */
NOINLINE static void rebuild_arrays(struct range_index *index)
{
	range_index_destroy(index);
	index->slow_finds = 0;
	index->firsts = heap_alloc(index->count * sizeof *index->firsts);
	index->sorted = heap_alloc(index->count * sizeof *index->sorted);
	index->is_stale = !index->firsts || !index->sorted;
	if (!index->is_stale)
		append_in_order(index, index->ranges.root);
}

/* Returns how many sorted ranges begin at or before @first. The search is branch-free, because no
 * branch could be predicted, and so that the CPU can overlap it with the next search. */
static size_t count_up_to(const struct range_index *index, uint64_t first)
{
	if (index->sorted_count == 0)
		return 0;
	const uint64_t *at = index->firsts;
	for (size_t left = index->sorted_count; left > 1; left -= left / 2)
		at += at[left / 2] <= first ? left / 2 : 0;
	return (size_t)(at - index->firsts) + (*at <= first);
}

void range_index_add(struct range_index *index, struct range *range, uint64_t first, uint64_t last)
{
	ranges_add(&index->ranges, range, first, last);
	index->count++;
	index->is_stale = true;
}

void range_index_remove(struct range_index *index, struct range *range)
{
	ranges_remove(&index->ranges, range);
	index->count--;
	size_t end = count_up_to(index, range->first);
	if (end > 0 && index->sorted[end - 1].range == range)
		index->sorted[end - 1].range = NULL;
}

struct range *range_index_find(struct range_index *index, uint64_t first, uint64_t last)
{
	size_t end = count_up_to(index, first);
	if (end > 0 && index->sorted[end - 1].last >= last && index->sorted[end - 1].range)
		return index->sorted[end - 1].range;
	struct range *range = ranges_find(&index->ranges, first, last);
	if (range && index->is_stale && index->count >= MIN_RANGES_TO_SORT &&
	    ++index->slow_finds > index->count / RANGES_PER_FIND)
		rebuild_arrays(index);
	return range;
}
