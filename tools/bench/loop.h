/* A runtime, and how its end of the benchmark waits: in fabrt_run, or in an epoll loop. */
#ifndef BENCH_LOOP_H
#define BENCH_LOOP_H

#include "../../examples/loops/epoll_loop.h"

#include <signal.h>
#include <stdbool.h>

struct loop {
	fabrt_t *rt;
	bool in_epoll;
	struct epoll_loop epoll;
	volatile sig_atomic_t stopped; /* Only used with in_epoll. */
};

/* Returns NULL, or the text of the error. Call loop_close in either case. */
const char *loop_open(struct loop *loop, const char *settings, bool in_epoll);
void loop_close(struct loop *loop);

/* Runs the loop until loop_stop. Returns NULL, or the text of the error. */
const char *loop_run(struct loop *loop);
void loop_stop(struct loop *loop);
void loop_stop_from_signal_handler(struct loop *loop);

#endif
