#include "runtime/directory.h"

#include "runtime/heap.h"

enum {
	FEWEST_TO_LIST = 64,
	/* Listing this many costs about as much as one search of the tree. */
	LISTED_FOR_A_FIND = 8,
};

struct listing {
	uint64_t last;
	struct range *range; /* NULL once removed */
};

void directory_destroy(struct directory *directory)
{
	heap_free(directory->firsts);
	heap_free(directory->listings);
	directory->firsts = NULL;
	directory->listings = NULL;
	directory->listed = 0;
}

static void list_in_order(struct directory *directory, struct range *tree)
{
	for (; tree; tree = tree->right) {
		list_in_order(directory, tree->left);
		directory->firsts[directory->listed] = tree->first;
		directory->listings[directory->listed++] = (struct listing){tree->last, tree};
	}
}

/* Of those that begin together, a search sees only the last, so no other is ever looked at again.
 * Without memory, the tree still answers. */
RARE static void list_anew(struct directory *directory)
{
	directory_destroy(directory);
	directory->slow_finds = 0;
	directory->firsts = heap_alloc(directory->count * sizeof *directory->firsts);
	directory->listings = heap_alloc(directory->count * sizeof *directory->listings);
	directory->has_unlisted = !directory->firsts || !directory->listings;
	if (!directory->has_unlisted)
		list_in_order(directory, directory->ranges.root);
}

/* How many of those listed begin at @first or before. Without a branch, since none could be
 * predicted, and so that the processor gets on with the next search meanwhile. */
static size_t count_up_to(const struct directory *directory, uint64_t first)
{
	if (directory->listed == 0)
		return 0;
	const uint64_t *at = directory->firsts;
	for (size_t left = directory->listed; left > 1; left -= left / 2)
		at += at[left / 2] <= first ? left / 2 : 0;
	return (size_t)(at - directory->firsts) + (*at <= first);
}

void directory_add(struct directory *directory, struct range *range, uint64_t first, uint64_t last)
{
	ranges_add(&directory->ranges, range, first, last);
	directory->count++;
	directory->has_unlisted = true;
}

void directory_remove(struct directory *directory, struct range *range)
{
	ranges_remove(&directory->ranges, range);
	directory->count--;
	size_t end = count_up_to(directory, range->first);
	if (end > 0 && directory->listings[end - 1].range == range)
		directory->listings[end - 1].range = NULL;
}

struct range *directory_find(struct directory *directory, uint64_t first, uint64_t last)
{
	size_t end = count_up_to(directory, first);
	if (end > 0 && directory->listings[end - 1].last >= last &&
	    directory->listings[end - 1].range)
		return directory->listings[end - 1].range;
	struct range *range = ranges_find(&directory->ranges, first, last);
	if (range && directory->has_unlisted && directory->count >= FEWEST_TO_LIST &&
	    ++directory->slow_finds > directory->count / LISTED_FOR_A_FIND)
		list_anew(directory);
	return range;
}
