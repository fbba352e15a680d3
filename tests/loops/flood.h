/* Saturates the pair's runtime: far more replies wait than one step has time for, since each takes
 * FLOOD_WORK_US to handle, and each submits another call. */
#ifndef TESTS_FLOOD_H
#define TESTS_FLOOD_H

#include <stdint.h>

enum {
	FLOOD_CALLS = 2000,
	FLOOD_WORK_US = 50,
	/* While a host's timer is due. Steps end within a few ticks of the kernel's clock, and this
	 * is 75 ms of work; but it is less than the backlog, so a wait for all of that would show.
	 */
	FLOOD_MOST_WHILE_DUE = 1500,
};

/* It ends when the runtime closes. */
void flood_start(void);

unsigned flood_replies(void);

/* How many were handled after the last moment given to flood_mark. A busy machine delays
 * everything, but does not raise that number. */
void flood_mark(uint64_t moment_us);
unsigned flood_replies_past_mark(void);

#endif
