/* progress=thread: a thread of fabrt's turns the loop whenever the application does not.
 *
 * One lock protects the whole runtime. A turn runs no callback. Each task that would run one waits
 * in the loop's callback queue, and the thread that steps runs that queue between turns. It
 * releases the lock for the duration of each callback.
 *
 * One of the two threads is the leader, which turns the loop and sleeps on the reactor's fd. A step
 * makes the application's thread the leader, so that a busy server hands no work from
 * thread to thread. The progress thread takes over once the application has not turned the loop for
 * TAKEOVER_DELAY, because it has left the step or is in a slow callback. A step that may not wait
 * gives the lead back as it ends.
 *
 * Except for progress_thread_start and progress_thread_stop, the caller holds the lock. */
#ifndef FABRT_RUNTIME_PROGRESS_THREAD_H
#define FABRT_RUNTIME_PROGRESS_THREAD_H

#include "runtime/loop.h"

/* Call when the runtime is otherwise ready for use. */
int progress_thread_start(struct loop *loop);
/* Ends the thread. The loop then works as with progress=caller, and keeps its queued callbacks. */
void progress_thread_stop(struct loop *loop);

/* These take the place of loop_check_outside, loop_step, loop_run and loop_fd. */
int progress_thread_check_outside(const struct loop *loop, const char *call);
int progress_thread_step(struct loop *loop, int timeout_ms);
void progress_thread_run(struct loop *loop);
int progress_thread_fd(struct loop *loop);

#endif
