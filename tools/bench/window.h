/* Keeps a session's operations in flight: the callback of each submits the next. */
#ifndef BENCH_WINDOW_H
#define BENCH_WINDOW_H

#include "../latency.h"
#include "session.h"

struct window;

/* NULL if that fails, and then so has the session. */
struct window *window_open(struct session *session);

/* Only after session_close, which may still run the window's callbacks. NULL is fine. */
void window_close(struct window *window);

/* Each of these returns once all its operations have ended, or the session has failed. */
bool window_run_count(struct window *window, uint64_t count);
bool window_run_for(struct window *window, uint64_t microseconds);

/* One operation in each slot, with messages compared byte for byte. */
bool window_run_compared(struct window *window);

/* Since the window was opened. */
uint64_t window_submitted(const struct window *window);

/* Adds the latencies of later operations to @p latency, or stops that if it is NULL: of all, if
 * @p every, else of a random few. */
void window_record(struct window *window, struct latency *latency, bool every);

#endif
