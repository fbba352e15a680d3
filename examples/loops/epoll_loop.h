/* A minimal epoll event loop, with one timer, that hosts a fabrt runtime.
 *
 * Embedding fabrt takes two steps: epoll_loop_attach adds fabrt_fd() to the epoll set, and
 * epoll_loop_iterate calls fabrt_step() when that fd is readable. Functions that return an int
 * return 0 or a negative errno value. */
#ifndef LOOPS_EPOLL_LOOP_H
#define LOOPS_EPOLL_LOOP_H

#include <fabrt/fabrt.h>

struct epoll_loop {
	int epoll_fd;
	int timer_fd;
	fabrt_t *rt;
	void (*on_timer)(void);
};

int epoll_loop_open(struct epoll_loop *loop);
void epoll_loop_close(struct epoll_loop *loop);

int epoll_loop_attach(struct epoll_loop *loop, fabrt_t *rt);
int epoll_loop_detach(struct epoll_loop *loop);

/* Calls @p on_timer once, after @p delay_ms. Replaces a timer that has not fired yet. */
int epoll_loop_after(struct epoll_loop *loop, unsigned delay_ms, void (*on_timer)(void));

/* Sleeps until the runtime has work, the timer fires or a signal arrives. Then does that work. */
int epoll_loop_iterate(struct epoll_loop *loop);

#endif
