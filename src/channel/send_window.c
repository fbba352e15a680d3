#include "channel/send_window.h"

#include "channel/channel.h"

#define MIN_SEND_WINDOW (64 * KIB)
#define MIN_PIECE (16 * KIB)
#define REACTION_TIME MILLISECOND
#define MIN_SAMPLE_INTERVAL (200 * MILLISECOND)

enum {
	/* Draining leaves the link idle for half a round trip, once in this many round trips. */
	ROUND_TRIPS_PER_SAMPLE = 32,
	PIECES_PER_WINDOW = 16,
};

/* ---- The round trip ---- */

void round_trip_sample(struct path *path)
{
	struct round_trip *rtt = &path->frames->round_trip;
	if (!path_is_up(path) || rtt->clean_probe > path->probes.echoed)
		return;
	path_probe_after_posts(path);
	rtt->clean_probe = path->probes.wanted;
	peer_schedule_send(path->peer);
}

NOINLINE uint64_t round_trip_echoed(struct path *path)
{
	struct round_trip *rtt = &path->frames->round_trip;
	uint64_t now = clock_now(), sample = max_u64(now - rtt->probe_sent_at, 1);
	if (path->probes.echoed == rtt->clean_probe) {
		memmove(rtt->samples + 1, rtt->samples, sizeof rtt->samples - sizeof sample);
		rtt->samples[0] = sample;
		rtt->clean_at = now;
	} else if (sample < rtt->samples[0]) {
		rtt->samples[0] = sample;
	}
	return sample;
}

/* One sample can be too high because either process was not running. */
uint64_t round_trip_min(const struct round_trip *rtt)
{
	uint64_t min = rtt->samples[0];
	for (size_t i = 1; i < COUNT_OF(rtt->samples) && rtt->samples[i]; i++)
		min = min_u64(min, rtt->samples[i]);
	return min;
}

/* ---- The window ---- */

void send_window_init(struct send_window *window, uint64_t base, bool may_shrink,
		      enum send_window_gain gain)
{
	*window = (struct send_window){.limit = base,
				       .piece = MAX_SEND_WINDOW,
				       .size = base,
				       .base = base,
				       .min = may_shrink ? min_u64(MIN_SEND_WINDOW, base) : base,
				       .max = MAX_SEND_WINDOW,
				       .gain_percent = gain};
}

NOINLINE void send_window_blocked(struct send_window *window, uint64_t in_flight)
{
	if (window->round_left > 0)
		return;
	window->round_start = clock_now();
	window->round_left = window->round_bytes = in_flight;
}

static uint64_t max_rate(const struct send_window *window)
{
	uint64_t rate = 0;
	for (size_t i = 0; i < COUNT_OF(window->rates); i++)
		rate = max_u64(rate, window->rates[i]);
	return rate;
}

/* The bytes that @rate delivers in @time, but no more than the largest window. */
static uint64_t bytes_in(uint64_t rate, uint64_t time)
{
	double bytes = (double)rate * (double)time / (double)SECOND;
	return bytes < (double)MAX_SEND_WINDOW ? (uint64_t)bytes : MAX_SEND_WINDOW;
}

static uint64_t size_for(const struct send_window *window, uint64_t rate, uint64_t round_trip)
{
	return bytes_in(rate, round_trip) * window->gain_percent / 100 +
	       min_u64(bytes_in(rate, REACTION_TIME), window->base);
}

/* The rate also falls when the round trip rises, as when a peer starts to compute between its
 * steps. A smaller window would then lower the rate further. So the window shrinks only if a sample
 * from about the time of this round shows that the delay was its own queue. */
static void resize(struct send_window *window, const struct round_trip *rtt, uint64_t elapsed)
{
	uint64_t rate = max_rate(window), size = window->size;
	if (rtt->clean_at + elapsed >= window->round_start)
		size = min_u64(size, size_for(window, rate, rtt->samples[0]));
	size = max_u64(size, min_u64(size_for(window, rate, round_trip_min(rtt)), 2 * size));
	window->size = min_u64(max_u64(size, window->min), window->max);
	if (window->min == window->base)
		return;
	uint64_t piece =
		max_u64(bytes_in(rate, REACTION_TIME / 2), window->size / PIECES_PER_WINDOW);
	window->piece = max_u64(piece / PIECE_ALIGNMENT * PIECE_ALIGNMENT, MIN_PIECE);
}

/* After a stall, the deliveries that were held up arrive together, and the next round is too short.
 * So a round that has queued is averaged with the one before it. A round that has not queued was
 * limited by the window alone, and its own rate lets the window grow at once. */
static void record_rate(struct send_window *window, uint64_t elapsed, uint64_t round_trip)
{
	uint64_t bytes = window->round_bytes, time = elapsed;
	if (elapsed + window->previous_round_time > round_trip * 5 / 2) {
		bytes += window->previous_round_bytes;
		time += window->previous_round_time;
	}
	window->rates[window->rounds++ % COUNT_OF(window->rates)] = bytes * SECOND / time;
	window->previous_round_bytes = window->round_bytes;
	window->previous_round_time = elapsed;
}

static void end_round(struct send_window *window, struct path *path, uint64_t in_flight)
{
	const struct round_trip *rtt = &path->frames->round_trip;
	uint64_t now = clock_now(), elapsed = max_u64(now - window->round_start, 1);
	uint64_t round_trip = round_trip_min(rtt);
	record_rate(window, elapsed, round_trip);
	if (round_trip)
		resize(window, rtt, elapsed);
	window->limit = window->size;
	uint64_t interval = max_u64(MIN_SAMPLE_INTERVAL, ROUND_TRIPS_PER_SAMPLE * round_trip);
	if ((round_trip && now - rtt->clean_at < interval) ||
	    rtt->clean_probe > path->probes.echoed)
		return;
	/* Half of what the link holds. Draining ends by the end of its own round at the latest. */
	window->phase = WINDOW_DRAINING;
	window->limit = min_u64(bytes_in(max_rate(window), round_trip) / 2 + 1, window->size);
	send_window_blocked(window, in_flight);
}

static void reopen(struct send_window *window)
{
	window->phase = WINDOW_OPEN;
	window->limit = window->size;
	window->round_left = 0;
}

/* The sender waits for one more delivery. If read requests travelled with the probe, the target
 * would send their data ahead of the echo. */
static void start_probing(struct send_window *window, struct path *path, uint64_t in_flight)
{
	if (path)
		round_trip_sample(path);
	if (in_flight == 0) {
		reopen(window);
		return;
	}
	window->phase = WINDOW_PROBING;
	window->limit = 1;
	window->round_left = in_flight;
}

NOINLINE void send_window_count_round(struct send_window *window, struct path *path, uint64_t bytes,
				      uint64_t in_flight)
{
	window->round_left -= min_u64(bytes, window->round_left);
	if (window->phase == WINDOW_PROBING) {
		reopen(window);
		return;
	}
	if (path && window->round_left == 0 && window->phase == WINDOW_OPEN)
		end_round(window, path, in_flight);
	if (window->phase == WINDOW_DRAINING &&
	    (in_flight < window->limit || window->round_left == 0))
		start_probing(window, path, in_flight);
}
