/* The interface between reactor.c and its two backends, io_uring and epoll. */
#ifndef FABRT_RUNTIME_BACKEND_H
#define FABRT_RUNTIME_BACKEND_H

#include "runtime/reactor.h"
#include "runtime/table.h"

/* Each backend's state begins with this struct. */
struct reactor {
	const struct backend *backend;
	struct table slots; /* one per watch; events carry a slot's id, as they may outlive it */
	struct watch wake;  /* an eventfd, for reactor_wake */
	struct watch alarm; /* a timerfd, for the sleep's deadline */
	uint64_t alarm_at;
};

/* See the functions in reactor.h. reactor.c sets the alarm before it calls sleep or leave. */
struct backend {
	const char *name;
	size_t size;
	int (*open)(struct reactor *reactor);
	void (*close)(struct reactor *reactor);
	int (*watch)(struct reactor *reactor, struct watch *watch);
	void (*unwatch)(struct reactor *reactor, struct watch *watch);
	unsigned (*poll)(struct reactor *reactor, uint64_t now, bool thorough);
	bool (*sleep)(struct reactor *reactor);
	int (*host_fd)(struct reactor *reactor);
	void (*wake_host)(struct reactor *reactor);
	void (*enter)(struct reactor *reactor);
	void (*leave)(struct reactor *reactor);
};

extern const struct backend uring_backend, epoll_backend;

/* Runs the watch, which may free itself, and returns its bit for reactor_poll. */
static inline unsigned watch_run(struct watch *watch, short events)
{
	unsigned bit = 1U << watch->kind;
	watch->ready(watch, events);
	return bit;
}

#endif
