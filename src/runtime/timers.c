/* A pairing heap: starting a timer is O(1), and so is stopping most that never fire. */
#include "runtime/timers.h"

static void attach(struct timer **holder, struct timer *timer)
{
	*holder = timer;
	if (timer)
		timer->holder = holder;
}

static bool sooner(const struct timer *a, const struct timer *b)
{
	return a->deadline != b->deadline ? a->deadline < b->deadline : a->serial < b->serial;
}

/* Joins two heaps, disregarding their roots' siblings. */
static struct timer *meld(struct timer *a, struct timer *b)
{
	if (!a || !b)
		return a ? a : b;
	struct timer *parent = sooner(a, b) ? a : b;
	struct timer *child = parent == a ? b : a;
	attach(&child->sibling, parent->child);
	attach(&parent->child, child);
	return parent;
}

/* Melds pairs from left to right, then the results from right to left, for a shallow heap. */
static struct timer *meld_siblings(struct timer *first)
{
	struct timer *pairs = NULL, *all = NULL;
	while (first) {
		struct timer *second = first->sibling;
		struct timer *rest = second ? second->sibling : NULL;
		struct timer *pair = meld(first, second);
		pair->sibling = pairs;
		pairs = pair;
		first = rest;
	}
	while (pairs) {
		struct timer *rest = pairs->sibling;
		all = meld(all, pairs);
		pairs = rest;
	}
	return all;
}

static void add_heap(struct timers *timers, struct timer *heap)
{
	attach(&timers->soonest, meld(timers->soonest, heap));
	if (timers->soonest)
		timers->soonest->sibling = NULL;
}

NOINLINE void timers_stop(struct timers *timers, struct timer *timer)
{
	if (!timer_running(timer))
		return;
	attach(timer->holder, timer->sibling);
	add_heap(timers, meld_siblings(timer->child));
	timer->deadline = 0;
}

void timers_start(struct timers *timers, struct timer *timer, uint64_t deadline)
{
	timers_stop(timers, timer);
	timer->deadline = max_u64(deadline, 1);
	timer->serial = ++timers->started;
	timer->child = NULL;
	add_heap(timers, timer);
}

NOINLINE bool timers_fire(struct timers *timers, uint64_t now)
{
	uint64_t newest = timers->started;
	bool fired = false;
	struct timer *timer;
	while ((timer = timers->soonest) && timer->deadline <= now && timer->serial <= newest) {
		timers_stop(timers, timer);
		timer->fire(timer);
		fired = true;
	}
	return fired;
}
