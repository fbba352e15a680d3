#include "base.h"

#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static _Noreturn void abort_with(const char *heading, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static _Noreturn void abort_with(const char *heading, const char *format, va_list arguments)
{
	char line[256];
	vsnprintf(line, sizeof line, format, arguments);
	fprintf(stderr, "strict provider: %s: %s\n", heading, line);
	fflush(stderr);
	abort();
}

void violation(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	abort_with("violation", format, arguments);
}

void fatal(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	abort_with("cannot go on", format, arguments);
}

/* Defined only by a test program that counts allocations. */
__attribute__((weak, visibility("default"))) void allocations_excuse(bool excused);

static void excuse(bool excused)
{
	if (allocations_excuse)
		allocations_excuse(excused);
}

void *tree_add(void *item, void **tree, int (*compare)(const void *, const void *))
{
	excuse(true);
	void **holder = tsearch(item, tree, compare);
	excuse(false);
	if (!holder)
		fatal("no memory for a tree");
	return *holder;
}

void *allocate(size_t size)
{
	excuse(true);
	void *block = malloc(size);
	excuse(false);
	if (!block)
		fatal("no memory for %zu bytes", size);
	return block;
}

void *allocate_zeroed(size_t size)
{
	return memset(allocate(size), 0, size);
}

void *duplicate(const void *bytes, size_t size)
{
	return memcpy(allocate(size), bytes, size);
}

char *duplicate_text(const char *text)
{
	return duplicate(text, strlen(text) + 1);
}

/* The clock is the same for the whole host, so both ends of a connection can compare its
 * readings. */
uint64_t clock_now(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

/* SplitMix64, which takes any seed. */
uint64_t rng_below(uint64_t *rng, uint64_t bound)
{
	uint64_t bits = *rng += 0x9e3779b97f4a7c15;
	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
	return (bits ^ (bits >> 31)) % bound;
}

static ssize_t unsupported(void)
{
	return -FI_ENOSYS;
}

/* Every table is a size followed by function pointers. */
void ops_fill_gaps(void *table, size_t size)
{
	ssize_t (*const stand_in)(void) = unsupported, (*operation)(void);
	for (size_t at = sizeof(size_t); at < size; at += sizeof operation) {
		memcpy(&operation, (char *)table + at, sizeof operation);
		if (!operation)
			memcpy((char *)table + at, &stand_in, sizeof stand_in);
	}
}

void list_init(struct list *list)
{
	list->prev = list->next = list;
}

void list_insert_after(struct list *place, struct list *node)
{
	*node = (struct list){.prev = place, .next = place->next};
	place->next->prev = node;
	place->next = node;
}

void list_append(struct list *list, struct list *node)
{
	list_insert_after(list->prev, node);
}

void list_remove(struct list *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	list_init(node);
}

struct list *list_first(const struct list *list)
{
	return list->next == list ? NULL : list->next;
}

struct list *list_pop(struct list *list)
{
	struct list *node = list_first(list);
	if (node)
		list_remove(node);
	return node;
}
