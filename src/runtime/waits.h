/* The operations that involve no peer: fabrt_after, fabrt_ready and fabrt_post. */
#ifndef FABRT_RUNTIME_WAITS_H
#define FABRT_RUNTIME_WAITS_H

#include "runtime/loop.h"

int wait_after(struct loop *loop, uint64_t microseconds, const fabrt_op_t *options);
int wait_ready(struct loop *loop, int fd, short events, const fabrt_op_t *options);
int wait_post(struct loop *loop, fabrt_done_fn done, void *arg); /* thread-safe */

#endif
