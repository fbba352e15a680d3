/* Helpers for the whole provider: lists, time, random numbers, and reporting a client's
 * violation. */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define AT_ONCE UINT64_C(1)
#define NEVER UINT64_MAX

/* Nothing signals that a switch on the board has changed, so switches are polled at this
 * interval. */
#define SWITCH_PERIOD (2 * MILLISECOND)

_Noreturn void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Aborts for a fault of the test's set-up or of the machine. violation is for a fault of the
 * client. */
_Noreturn void fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* These abort if there is no memory. */
void *allocate(size_t size);
void *allocate_zeroed(size_t size);
void *duplicate(const void *bytes, size_t size);
char *duplicate_text(const char *text);
/* Returns @item, or the equal item that the tree already has. */
void *tree_add(void *item, void **tree, int (*compare)(const void *, const void *));

uint64_t clock_now(void);
uint64_t rng_below(uint64_t *rng, uint64_t bound);

static inline uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* Defines a table of libfabric operations, in which those left out return -FI_ENOSYS. */
#define OPS(type, name, ...)                                                                       \
	static struct type name = {.size = sizeof(struct type), __VA_ARGS__};                      \
	__attribute__((constructor)) static void complete_##name(void)                             \
	{                                                                                          \
		ops_fill_gaps(&(name), sizeof(name));                                              \
	}                                                                                          \
	struct type

void ops_fill_gaps(void *table, size_t size);

struct list {
	struct list *prev, *next;
};

/* The body may remove the node that it is given, and no other. */
#define list_each(node, head)                                                                      \
	for (struct list * (node) = (head)->next, *node##_next = (node)->next; (node) != (head);   \
	     (node) = node##_next, node##_next = (node)->next)

void list_init(struct list *list);
void list_insert_after(struct list *place, struct list *node);
void list_append(struct list *list, struct list *node);
void list_remove(struct list *node);
/* These return NULL if the list is empty. */
struct list *list_first(const struct list *list);
struct list *list_pop(struct list *list);
