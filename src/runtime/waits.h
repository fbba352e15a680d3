/* The operations that need no peer: timers, fd readiness and posts. */
#ifndef FABRT_RUNTIME_WAITS_H
#define FABRT_RUNTIME_WAITS_H

#include "runtime/loop.h"

int wait_after(struct loop *loop, uint64_t microseconds, const fabrt_op_t *options);
int wait_ready(struct loop *loop, int fd, short events, const fabrt_op_t *options);
int wait_post(struct loop *loop, fabrt_done_fn done, void *arg); /* from any thread */

#endif
