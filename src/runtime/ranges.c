/* A treap, ordered by first value, whose nodes know how far their subtree reaches. */
#include "runtime/ranges.h"

#include "runtime/heap.h"

/* Scrambles the order of arrival, so that no pattern of keys unbalances the tree. */
static uint64_t priority(const struct range *range)
{
	uint64_t mixed = range->serial * UINT64_C(0x9e3779b97f4a7c15);
	return (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static bool precedes(const struct range *a, const struct range *b)
{
	return a->first != b->first ? a->first < b->first : a->serial < b->serial;
}

static struct range *refreshed(struct range *node)
{
	node->reach = node->last;
	if (node->left)
		node->reach = max_u64(node->reach, node->left->reach);
	if (node->right)
		node->reach = max_u64(node->reach, node->right->reach);
	return node;
}

/* Everything in @left precedes everything in @right. */
static struct range *join(struct range *left, struct range *right)
{
	if (!left || !right)
		return left ? left : right;
	if (priority(left) > priority(right)) {
		left->right = join(left->right, right);
		return refreshed(left);
	}
	right->left = join(left, right->left);
	return refreshed(right);
}

/* Parts @tree into what precedes @pivot and what follows it, leaving the pivot itself out. */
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
		*before = refreshed(tree);
	} else {
		split(tree->left, pivot, before, &tree->left);
		*after = refreshed(tree);
	}
}

void ranges_add(struct ranges *ranges, struct range *range, uint64_t first, uint64_t last)
{
	struct range *before, *after;
	*range = (struct range){
		.first = first, .last = last, .reach = last, .serial = ++ranges->added};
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
	while (node && node->reach >= last) {
		if (node->first <= first && node->last >= last)
			return node;
		/* Left of a node that starts early enough, everything does: only reach matters. */
		bool go_left = node->first > first || (node->left && node->left->reach >= last);
		node = go_left ? node->left : node->right;
	}
	return NULL;
}

/* ---- Range index ---- */

enum {
	FEWEST_TO_LIST = 64,
	/* Listing this many costs about as much as one search of the tree. */
	LISTED_FOR_A_FIND = 8,
};

struct listing {
	uint64_t last;
	struct range *range; /* NULL once removed */
};

void range_index_destroy(struct range_index *range_index)
{
	heap_free(range_index->firsts);
	heap_free(range_index->listings);
	range_index->firsts = NULL;
	range_index->listings = NULL;
	range_index->listed = 0;
}

static void list_in_order(struct range_index *range_index, struct range *tree)
{
	for (; tree; tree = tree->right) {
		list_in_order(range_index, tree->left);
		range_index->firsts[range_index->listed] = tree->first;
		range_index->listings[range_index->listed++] = (struct listing){tree->last, tree};
	}
}

/* Of those that begin together, a search sees only the last, so no other is ever looked at again.
 * Without memory, the tree still answers. */
RARE static void list_anew(struct range_index *range_index)
{
	range_index_destroy(range_index);
	range_index->slow_finds = 0;
	range_index->firsts = heap_alloc(range_index->count * sizeof *range_index->firsts);
	range_index->listings = heap_alloc(range_index->count * sizeof *range_index->listings);
	range_index->has_unlisted = !range_index->firsts || !range_index->listings;
	if (!range_index->has_unlisted)
		list_in_order(range_index, range_index->ranges.root);
}

/* How many of those listed begin at @first or before. Without a branch, since none could be
 * predicted, and so that the processor gets on with the next search meanwhile. */
static size_t count_up_to(const struct range_index *range_index, uint64_t first)
{
	if (range_index->listed == 0)
		return 0;
	const uint64_t *at = range_index->firsts;
	for (size_t left = range_index->listed; left > 1; left -= left / 2)
		at += at[left / 2] <= first ? left / 2 : 0;
	return (size_t)(at - range_index->firsts) + (*at <= first);
}

void range_index_add(struct range_index *range_index, struct range *range, uint64_t first,
		     uint64_t last)
{
	ranges_add(&range_index->ranges, range, first, last);
	range_index->count++;
	range_index->has_unlisted = true;
}

void range_index_remove(struct range_index *range_index, struct range *range)
{
	ranges_remove(&range_index->ranges, range);
	range_index->count--;
	size_t end = count_up_to(range_index, range->first);
	if (end > 0 && range_index->listings[end - 1].range == range)
		range_index->listings[end - 1].range = NULL;
}

struct range *range_index_find(struct range_index *range_index, uint64_t first, uint64_t last)
{
	size_t end = count_up_to(range_index, first);
	if (end > 0 && range_index->listings[end - 1].last >= last &&
	    range_index->listings[end - 1].range)
		return range_index->listings[end - 1].range;
	struct range *range = ranges_find(&range_index->ranges, first, last);
	if (range && range_index->has_unlisted && range_index->count >= FEWEST_TO_LIST &&
	    ++range_index->slow_finds > range_index->count / LISTED_FOR_A_FIND)
		list_anew(range_index);
	return range;
}
