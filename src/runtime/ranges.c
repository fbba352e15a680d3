/* A treap, ordered by first value, whose nodes know how far their subtree reaches. */
#include "runtime/ranges.h"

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
