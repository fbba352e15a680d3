/* The two processes of a device test. The harness's `pair` is valid too, except for target_memory
 * and key. */
#pragma once

#include "harness.h"
#include "orders.h"

enum side {
	LOCAL,
	REMOTE,
};

/* Valid once that side is open. */
extern struct standin_board *boards[2];
extern struct device_shared *shared;

/* For a test that opens its own runtimes. The scenario fails if a driver resource is left at its
 * end. */
void side_begin(void);
/* Like side_begin, and opens pair.rt. */
void side_open(const char *settings);
/* Like side_open, and connects to a new device target. */
void sides_open(void);

/* Sends an order without turning the loop, and asserts that the receipt's status is 0. */
struct receipt target_order(struct order order);

/* Makes two round trips, so the target has handled all that had arrived before. */
void assert_calls_are_answered(void);

/* Returns the strict provider's control block, for each process that opens a runtime from now
 * on. */
struct strict_board *strict_board_new(void);
