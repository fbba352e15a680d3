/* An event loop that hosts a runtime, behind one interface, so that a scenario runs in each. A
 * process has one of a kind at a time, with one timer. */
#ifndef TESTS_HOST_H
#define TESTS_HOST_H

#include "harness.h"

struct host {
	void (*open)(void);
	/* Fails the test if the loop still holds something. */
	void (*close)(void);
	void (*attach)(fabrt_t *rt);
	void (*detach)(void);
	/* Once, by the host's own kind of timer. */
	void (*after)(unsigned delay_ms, void (*fn)(void));
	/* One iteration, which sleeps until there is something to do. */
	void (*iterate)(void);
};

extern const struct host epoll_host, uring_host, uv_host, libevent_host, glib_host;

/* The one that host_start was given. */
extern const struct host *host;

/* Opens the host, and attaches the pair's runtime, which connects to its target through it. No
 * liveness timer comes to the rescue of a lost wake-up: the scenario's watchdog ends that. */
void host_start(const struct host *chosen);

/* Detaches, and closes the host. */
void host_finish(void);

/* Iterates until the callback, and gives its status. */
int host_await(const struct outcome *outcome);

/* Iterates until the host's timer fires, and gives the number of iterations. */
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
