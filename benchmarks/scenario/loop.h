/* A runtime, turned by fabrt_run or from an epoll loop. Any failure ends the process. */
#ifndef SCENARIO_LOOP_H
#define SCENARIO_LOOP_H

#include "../harness.h"

#include <fabrt/fabrt.h>

struct loop {
	fabrt_t *rt;
	int epoll_fd; /* -1: fabrt_run waits. */
	bool stopped;
};

void loop_open(struct loop *loop, const char *settings, bool in_epoll);
void loop_close(struct loop *loop);
void loop_run(struct loop *loop);
void loop_stop(struct loop *loop);

static inline int must(int rc)
{
	if (rc < 0)
		die("%s", fabrt_error());
	return rc;
}

static inline void must_have_succeeded(const fabrt_result_t *result)
{
	if (result->status < 0)
		die("%s", result->detail);
}

#endif
