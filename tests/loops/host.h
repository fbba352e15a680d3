/* One interface to every event loop that can host a runtime, so that a scenario can run in each of
 * them. A process has at most one loop of each kind, and each loop has one timer. */
#ifndef TESTS_HOST_H
#define TESTS_HOST_H

#include "harness.h"

struct host {
	void (*open)(void);
	/* Fails the test if the loop still has a handle or event. */
	void (*close)(void);
	void (*attach)(fabrt_t *rt);
	void (*detach)(void);
	/* Calls @p fn once, from the host loop's own kind of timer. */
	void (*after)(unsigned delay_ms, void (*fn)(void));
	/* One iteration, which sleeps until there is something to do. */
	void (*iterate)(void);
};

extern const struct host epoll_host, uring_host, uv_host, libevent_host, glib_host;

/* The host that was passed to host_start. */
extern const struct host *host;

/* Opens the host loop, attaches the pair's runtime, and connects to the target. Liveness timers are
 * turned off so that they cannot hide a lost wake-up; an alarm ends a scenario that hangs. */
void host_start(const struct host *chosen);

/* Detaches, and closes the host. */
void host_finish(void);

/* Iterates until the operation's callback has run, and returns its status. */
int host_await(const struct outcome *outcome);

/* Iterates until the host's timer fires, and returns the number of iterations. */
unsigned host_run_for_ms(unsigned duration_ms);

/* Makes a call, and checks its reply. */
void assert_host_echoes(void);

/* Defines a scenario for each adapter, or for each host, that runs between host_start and
 * host_finish. */
#define AdapterScenario(behaviour)                                                                 \
	static void behaviour(void);                                                               \
	HOST_SCENARIO(uv, behaviour)                                                               \
	HOST_SCENARIO(libevent, behaviour)                                                         \
	HOST_SCENARIO(glib, behaviour)                                                             \
	static void behaviour(void)

#define HostScenario(behaviour)                                                                    \
	static void behaviour(void);                                                               \
	HOST_SCENARIO(epoll, behaviour)                                                            \
	HOST_SCENARIO(uring, behaviour)                                                            \
	HOST_SCENARIO(uv, behaviour)                                                               \
	HOST_SCENARIO(libevent, behaviour)                                                         \
	HOST_SCENARIO(glib, behaviour)                                                             \
	static void behaviour(void)

#define HOST_SCENARIO(name, behaviour)                                                             \
	Scenario(name, behaviour)                                                                  \
	{                                                                                          \
		host_start(&name##_host);                                                          \
		behaviour();                                                                       \
		host_finish();                                                                     \
	}

#endif
