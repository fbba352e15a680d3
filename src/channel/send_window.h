/* A send window limits the bytes that a sender has in flight, so that they fill the link but queue
 * for only a short time. A small call that shares the link waits behind that queue.
 *
 *   size = gain * rate * round trip + min(rate * 1 ms, base)
 *
 * The first term covers the network. The second covers the time that the two hosts need to react,
 * and is all that matters on loopback. The base is the size with which the window starts.
 *
 * The rate is measured in rounds. A round begins when the window blocks the sender, and ends when
 * the bytes that were then in flight have been delivered. While the window is what limits the rate,
 * each round multiplies the size by the gain. A sender that is never blocked measures nothing.
 *
 * The round trip is measured with probes. A probe that waits behind the window's own queue would
 * inflate the window without end. So from time to time the window lets its queue drain, and then
 * takes a "clean" sample. */
#ifndef FABRT_CHANNEL_SEND_WINDOW_H
#define FABRT_CHANNEL_SEND_WINDOW_H

#include "runtime/base.h"

#define MAX_SEND_WINDOW (64 * MIB)
/* Pieces are cut at multiples of the usual page size. */
#define PIECE_ALIGNMENT (4 * KIB)

struct path;

/* A path's round-trip time, in nanoseconds. */
struct round_trip {
	/* The latest clean samples, newest first; 0: none. Any lower sample replaces the newest. */
	uint64_t samples[3];
	uint64_t clean_at;	/* when the newest was taken */
	uint64_t clean_probe;	/* the number of the probe that takes the next one; or 0 */
	uint64_t probe_sent_at; /* of the outstanding probe */
};

struct send_window {
	uint64_t limit; /* the sender may send while it has less than this in flight */
	uint64_t piece; /* the longest piece or frame that would not delay others much */

	uint64_t size; /* the limit, except while the queue drains */
	uint64_t base, min, max;
	unsigned gain_percent;
	uint64_t rates[4]; /* of the latest rounds, in bytes per second */
	unsigned rounds;
	uint64_t round_start, round_bytes;
	uint64_t round_left; /* bytes yet to be delivered; 0 outside a round */
	uint64_t previous_round_bytes, previous_round_time;
	enum {
		WINDOW_OPEN,
		WINDOW_DRAINING, /* the limit is low, until the queue is gone */
		WINDOW_PROBING,	 /* the probe for a clean sample has just been requested */
	} phase;
};

enum send_window_gain {
	GAIN_NORMAL = 150,
	/* For the answer lane. It mostly carries the data of reads, which the initiator's read
	 * window has already limited. With the same gain, the answer lane would delay that data
	 * again. */
	GAIN_LOOSE = 250,
};

/* The window starts at @base. Unless @may_shrink, it never gets smaller than that. */
void send_window_init(struct send_window *window, uint64_t base, bool may_shrink,
		      enum send_window_gain gain);

/* Call when the sender has more to send but may not, whatever the reason. */
void send_window_blocked(struct send_window *window, uint64_t in_flight);
void send_window_count_round(struct send_window *window, struct path *path, uint64_t bytes,
			     uint64_t in_flight);

/* @bytes have been delivered, and @in_flight remain. @path, which may be NULL, is the one whose
 * round trip applies. */
static inline void send_window_delivered(struct send_window *window, struct path *path,
					 uint64_t bytes, uint64_t in_flight)
{
	if (window->round_left > 0)
		send_window_count_round(window, path, bytes, in_flight);
}

/* 0 if there is no sample. */
uint64_t round_trip_min(const struct round_trip *rtt);
/* Requests a probe whose echo gives a clean sample. Nothing should be queued ahead of it. */
void round_trip_sample(struct path *path);
/* Call for each echo, after counting it. Returns the time since its probe. */
uint64_t round_trip_echoed(struct path *path);

#endif
