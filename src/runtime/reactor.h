/* Waits for fds, a deadline and wake-ups. The simulation links its own implementation. */
#ifndef FABRT_RUNTIME_REACTOR_H
#define FABRT_RUNTIME_REACTOR_H

#include "runtime/settings.h"

struct reactor;

enum watch_kind {
	WATCH_PLAIN,
	/* Needed only to end a sleep. While the loop is awake, a poller finds the fd's work. */
	WATCH_ASLEEP,
	WATCH_INTERNAL, /* the reactor's own fds */
};

/* A level-triggered watch on an fd. `ready` runs while the fd is ready, and may run spuriously. */
struct watch {
	int fd;
	short events; /* as for poll(2) */
	enum watch_kind kind;
	void (*ready)(struct watch *watch, short events);
	void *slot; /* private to the reactor; NULL while the fd is not watched */
};

int reactor_open(struct reactor **reactor, const struct settings *settings);
void reactor_close(struct reactor *reactor);

int reactor_watch(struct reactor *reactor, struct watch *watch);
/* The caller may then close the fd and free the watch. Does nothing if the fd is not watched. */
void reactor_unwatch(struct reactor *reactor, struct watch *watch);

/* Runs the watches that are ready, and returns their kinds as a mask of 1 << kind. Unless
 * @thorough, a backend may skip the system call if it made one shortly before @now. */
unsigned reactor_poll(struct reactor *reactor, uint64_t now, bool thorough);

/* Blocks until reactor_poll may have work, or until @deadline. Returns false on a signal. */
bool reactor_sleep(struct reactor *reactor, uint64_t deadline);

/* Ends the current or next sleep, including a host loop's. Thread-safe and async-signal-safe. */
void reactor_wake(struct reactor *reactor);

/* Returns the fd on which a host loop sleeps. Call this before any of the functions below. */
int reactor_host_fd(struct reactor *reactor);
/* Makes the host fd readable, with a new edge. */
void reactor_wake_host(struct reactor *reactor);
/* Begins a step that the host loop has called. */
void reactor_enter(struct reactor *reactor);
/* Ends that step. The host fd then becomes readable whenever reactor_sleep would return. */
void reactor_leave(struct reactor *reactor, uint64_t deadline);

#endif
