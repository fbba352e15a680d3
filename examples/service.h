/* The life cycle that the example servers share: listen, answer calls, and drain on a signal.
 *
 * fabrt_drain finishes the calls that are open, and refuses all others. That is enough for work
 * which is a single call. Work that spans several calls or atomics is a job: the service stops
 * listening, waits for its jobs, and only then calls fabrt_drain. */
#ifndef EXAMPLES_SERVICE_H
#define EXAMPLES_SERVICE_H

#include "arguments.h"

#include <fabrt/fabrt.h>

#include <stdbool.h>
#include <sys/queue.h>

/* Reply codes. */
enum {
	REPLY_OK,
	REPLY_REFUSED, /* The reply's data is an error message for the user. */
};

#define SHUTTING_DOWN "it is shutting down; try again once it is back"
#define OUT_OF_MEMORY "it is out of memory; try again later"

struct service {
	/* The application sets these three fields. Either hook may be NULL. */
	fabrt_t *rt;
	void (*on_draining)(void);
	void (*on_drained)(void);

	uint64_t drain_seconds;
	bool draining; /* If set, the application must refuse new jobs. */
	bool drained;
	int port;
	size_t jobs;
	fabrt_ticket_t deadline;
};

/* What is needed to answer a call, in its handler or later. */
struct caller {
	fabrt_t *rt;
	fabrt_peer_t peer;
	fabrt_request_t request;
};

/* Sets drain_seconds to its default, and returns the command-line option that changes it. */
struct setting service_drain_setting(struct service *service);

/* Listens and prints the port. Exits on failure. */
void service_listen(struct service *service, const char *address);

/* Starts the drain. If called again, or after drain_seconds, drops the remaining clients. */
void service_drain(struct service *service);

/* For a server that has no event loop of its own: listens, serves until SIGINT or SIGTERM, drains,
 * and returns. */
void service_run(struct service *service, const char *address);

/* A drain waits for every job to end. So when a client gets FABRT_EVENT_PEER_DOWN, the application
 * must end that client's jobs. */
void service_begin_job(struct service *service);
void service_end_job(struct service *service);

struct caller caller_of(const fabrt_message_t *message);

/* Each of these sends the reply, and returns whether the caller is still connected. */
bool answer(struct caller caller, const void *data, size_t len);
bool refuse(struct caller caller, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
