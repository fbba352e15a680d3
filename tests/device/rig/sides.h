/* The two processes of a device test. The harness's `pair` names them too, but for its memory. */
#pragma once

#include "harness.h"
#include "orders.h"

enum side {
	HERE,
	THERE,
};

/* Valid once that side is open. */
extern struct standin_board *boards[2];
extern struct device_shared *shared;

/* For a test that opens its own runtimes. At the end, nothing of a driver's may be left. */
void side_begin(void);
/* That, and pair.rt. */
void side_open(const char *settings);
/* That, and a connected device target. */
void sides_open(void);

/* Does not turn the loop. The receipt's status must be 0. */
struct receipt target_order(struct order order);

/* Makes two round trips, so the target has dealt with all that had arrived before. */
void assert_calls_are_answered(void);

/* The board of the strict provider in each process that opens a runtime from now on. */
struct strict_board *strict_board_new(void);
