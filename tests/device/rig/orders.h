/* What a test and its device target agree on. Orders travel over a socket of their own, so a test
 * sees the target's memory without fabrt, and without giving the target's loop a turn. */
#pragma once

#include "pool.h"
#include "protocol.h"
#include "standin.h"

#define LARGEST_ACCESS (24 * MIB)

struct stretch {
	size_t pool, offset, len;
};

struct device_shared {
	uint8_t data[LARGEST_ACCESS]; /* of ORDER_STORE and ORDER_LOAD */
	struct standin_board board;
	struct stretch watched; /* each journal entry has its digest */
	atomic_size_t deregistered;
};

/* A device target does not register the shared memory, which holds a struct device_shared instead.
 */
static inline struct device_shared *device_shared_in(struct shared *mapping)
{
	_Static_assert(sizeof(struct device_shared) <= TARGET_MEMORY, "it must fit");
	return (struct device_shared *)mapping->memory;
}

enum order_type {
	ORDER_STORE,
	ORDER_LOAD,
	ORDER_ALLOCATE, /* and register */
	ORDER_WINDOW,
	ORDER_DEREGISTER, /* and in its callback, free the pool and count up */
};

struct order {
	enum order_type type;
	enum kind kind;
	struct stretch stretch;
	uint32_t access;
};

/* The answer to an order. */
struct receipt {
	int status;
	size_t pool;
	struct exposed exposed;
};
