/* Waits for fds, a deadline and wake-ups: a seam that the simulation replaces. */
#ifndef FABRT_RUNTIME_REACTOR_H
#define FABRT_RUNTIME_REACTOR_H

#include "runtime/settings.h"

struct reactor;

enum watch_kind {
	WATCH_PLAIN,
	/* Only ends a sleep: while the loop is awake, the owner polls what is behind the fd. */
	WATCH_ASLEEP,
	WATCH_INTERNAL, /* the reactor's own */
};

/* Level-triggered: ready runs for as long as the fd is ready, and sometimes when it is not. */
struct watch {
	int fd;
	short events; /* as for poll(2) */
	enum watch_kind kind;
	void (*ready)(struct watch *watch, short events);
	void *slot; /* the reactor's; NULL while not watched */
};

int reactor_open(struct reactor **reactor, const struct settings *settings);
void reactor_close(struct reactor *reactor);

int reactor_watch(struct reactor *reactor, struct watch *watch);
/* After this the fd may be closed and the watch freed. Harmless if it is not watched. */
void reactor_unwatch(struct reactor *reactor, struct watch *watch);

/* Runs the watches that are ready and returns their kinds, each as bit (1 << kind). Unless
 * @thorough, it may skip a look that costs a system call if it had one moments before @now. */
unsigned reactor_poll(struct reactor *reactor, uint64_t now, bool thorough);

/* Blocks until reactor_poll may find something, or @deadline. False if a signal cut that short. */
bool reactor_sleep(struct reactor *reactor, uint64_t deadline);

/* Ends the current or next sleep, the host's too. Safe from any thread and in a signal handler. */
void reactor_wake(struct reactor *reactor);

/* The fd on which a host loop sleeps in the reactor's stead. The calls below need it. */
int reactor_host_fd(struct reactor *reactor);
/* Makes that fd readable, with a new edge. */
void reactor_wake_host(struct reactor *reactor);
/* Begins a turn that the host asked for. */
void reactor_enter(struct reactor *reactor);
/* Ends one: the fd becomes readable whenever reactor_sleep would return. */
void reactor_leave(struct reactor *reactor, uint64_t deadline);

#endif
