/* Notices a datagram that is lost. A provider over sockets reconnects in silence, so a link could
 * go on answering probes while a frame that both sides wait for never comes. */
#ifndef FABRT_RAIL_FABRIC_GAPS_H
#define FABRT_RAIL_FABRIC_GAPS_H

#include "runtime/base.h"

/* All zero at first. */
struct gaps {
	uint32_t arrived, next;	 /* how many, and the number after the highest */
	uint32_t missing, below; /* how many of those below this number are being waited for */
	uint64_t looked_at;
	unsigned looks;
};

/* Counts a datagram. False once one has been missing at three arrivals, each @period apart: a stall
 * of the reader's own then counts only once. */
bool gaps_count(struct gaps *gaps, uint32_t number, uint64_t now, uint64_t period);

#endif
