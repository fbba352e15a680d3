/* The protocol between a test and its device target. Orders travel over their own socket, so a test
 * sees the target's memory without fabrt, and without a turn of the target's loop. */
#pragma once

#include "pool.h"
#include "protocol.h"
#include "standin.h"

#define MAX_ACCESS (24 * MIB)

struct stretch {
	size_t pool, offset, len;
};

struct device_shared {
	uint8_t data[MAX_ACCESS]; /* of ORDER_STORE and ORDER_LOAD */
	struct standin_board board;
	struct stretch watched; /* each journal item has this range's digest */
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
	ORDER_ALLOCATE, /* also registers the pool */
	ORDER_WINDOW,
	ORDER_DEREGISTER, /* the callback frees the pool and counts in `deregistered` */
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
	struct registration registration;
};
