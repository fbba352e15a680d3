/* Keeps a fixed number of operations in flight: the callback of each one submits the next. */
#ifndef BENCH_WINDOW_H
#define BENCH_WINDOW_H

#include "../latency.h"
#include "connection.h"

struct window;

struct window_timing {
	struct latency completion; /* From the submit to the callback. */
	struct latency submit;	   /* Inside the submit call; with plan_uses_pool only. */
};

/* On failure, fails the connection and returns NULL. */
struct window *window_open(struct connection *connection);

/* Call this after connection_close, which may still run the window's callbacks. Accepts NULL. */
void window_close(struct window *window);

/* Each of these returns once all its operations have ended, or the connection has failed. */
bool window_run_count(struct window *window, uint64_t count);
bool window_run_for(struct window *window, uint64_t microseconds);

/* Runs one pass (see plan_pass_len), in which messages are compared byte for byte. */
bool window_run_compared(struct window *window);

/* After window_start, operations flow whenever the loop runs. window_finish stops submitting, and
 * waits for the operations in flight. */
void window_start(struct window *window);
bool window_finish(struct window *window);

/* The number of operations since window_open. */
uint64_t window_submitted(const struct window *window);

/* Adds the times of later operations to @p timing: all of them if @p every is set, and otherwise a
 * random sample. A NULL @p timing stops the recording. */
void window_record(struct window *window, struct window_timing *timing, bool every);

/* Fails unless the server's count matches the operations that the window has submitted. */
bool window_check_stats(struct window *window, const struct server_stats *stats);

#endif
