/* Saturates the pair's runtime. Each reply takes FLOOD_WORK_US to handle and submits another call,
 * so far more replies are waiting than one step has time for. */
#ifndef TESTS_FLOOD_H
#define TESTS_FLOOD_H

#include <stdint.h>

enum {
	FLOOD_CALLS = 2000,
	FLOOD_WORK_US = 50,
	/* The most replies that may be handled while a host's timer is due. This is 75 ms of work,
	 * and a step ends within a few kernel ticks. It is less than FLOOD_CALLS, so a step that
	 * handled the whole backlog would exceed it. */
	FLOOD_MAX_WHILE_DUE = 1500,
};

/* The flood ends when the runtime closes. */
void flood_start(void);

unsigned flood_replies(void);

/* Counts the replies handled after the time last given to flood_mark. A busy machine delays
 * everything, but does not raise this count. */
void flood_mark(uint64_t moment_us);
unsigned flood_replies_past_mark(void);

#endif
