/* The interface between reactor.c and its two backends, io_uring and epoll. */
#ifndef FABRT_RUNTIME_BACKEND_H
#define FABRT_RUNTIME_BACKEND_H

#include "runtime/list.h"
#include "runtime/reactor.h"
#include "runtime/table.h"

struct reactor {
	const struct backend *backend;
	struct uring *uring; /* NULL unless that backend has been opened */
	struct epoll *epoll; /* likewise */
	struct table slots;  /* one per watch; events carry a slot's id, as they may outlive it */
	struct watch wake;   /* an eventfd, for reactor_wake */
	struct watch alarm;  /* a timerfd, for the sleep's deadline */
	uint64_t alarm_at;
};

struct watch_slot {
	struct watch *watch;
	struct list unarmed; /* io_uring: linked while the watch has no poll */
	int substitute;	     /* epoll: watched in place of an fd that it rejects; otherwise -1 */
};

/* See the functions in reactor.h. reactor.c sets the alarm before it calls sleep. */
struct backend {
	const char *name;
	int (*open)(struct reactor *reactor);
	void (*close)(struct reactor *reactor); /* does nothing unless the backend is open */
	int (*watch)(struct reactor *reactor, struct watch *watch);
	void (*unwatch)(struct reactor *reactor, struct watch *watch);
	unsigned (*poll)(struct reactor *reactor, uint64_t now, bool thorough);
	bool (*sleep)(struct reactor *reactor);
};

extern const struct backend uring_backend, epoll_backend;

/* The fd that is readable while a watch of the epoll backend is ready. */
int epoll_backend_fd(const struct reactor *reactor);
bool epoll_backend_is_ready(const struct reactor *reactor);

/* Runs the watch, which may free itself, and returns its bit for reactor_poll. */
static inline unsigned watch_run(struct watch *watch, short events)
{
	unsigned bit = 1U << watch->kind;
	watch->ready(watch, events);
	return bit;
}

#endif
