/* Intrusive circular lists. A node that is in no list points at itself. */
#ifndef FABRT_RUNTIME_LIST_H
#define FABRT_RUNTIME_LIST_H

#include "runtime/base.h"

struct list {
	struct list *next, *prev;
};

/* The body may remove @node, but no other node. */
#define list_each(node, head)                                                                      \
	for (struct list * (node) = (head)->next, *node##_after = (node)->next; (node) != (head);  \
	     (node) = node##_after, node##_after = (node)->next)

#define list_first(head, type, member) container_of((head)->next, type, member)
#define list_last(head, type, member) container_of((head)->prev, type, member)

static inline void list_init(struct list *node)
{
	node->next = node;
	node->prev = node;
}

static inline bool list_empty(const struct list *head)
{
	return head->next == head;
}

static inline bool list_linked(const struct list *node)
{
	return node->next != node;
}

static inline void list_append(struct list *head, struct list *node)
{
	node->next = head;
	node->prev = head->prev;
	head->prev->next = node;
	head->prev = node;
}

/* Does nothing if the node is in no list. */
static inline void list_remove(struct list *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	list_init(node);
}

/* Removes and returns the first node, or NULL. */
static inline struct list *list_pop(struct list *head)
{
	struct list *node = head->next;
	if (node == head)
		return NULL;
	head->next = node->next;
	node->next->prev = head;
	list_init(node);
	return node;
}

/* Removes @node from its current list, if any, and appends it to @head. */
static inline void list_move(struct list *head, struct list *node)
{
	list_remove(node);
	list_append(head, node);
}

/* Initialises @to with the nodes of @from, which is left empty. */
static inline void list_take(struct list *to, struct list *from)
{
	list_append(from, to);
	list_remove(from);
}

#endif
