/* The life of a server: it listens, answers, and on a signal drains.
 *
 * A drain stops accepting, waits for the jobs under way, flushes each client so that its last reply
 * arrives, and only then disconnects it. */
#ifndef EXAMPLES_SERVICE_H
#define EXAMPLES_SERVICE_H

#include "arguments.h"

#include <fabrt/fabrt.h>

#include <stdbool.h>
#include <sys/queue.h>

/* Reply codes. */
enum {
	REPLY_OK,
	REPLY_REFUSED, /* The data is a line for the user. */
};

#define SHUTTING_DOWN "it is shutting down; try again once it is back"
#define OUT_OF_MEMORY "it is out of memory; try again later"

struct service {
	/* The owner's to set. Either hook may be NULL. */
	fabrt_t *rt;
	void (*on_draining)(void);
	void (*on_drained)(void);

	uint64_t drain_seconds;
	bool draining; /* Refuse new jobs. */
	bool drained;
	int port;
	size_t jobs;
	LIST_HEAD(, connection) connections;
	fabrt_ticket_t deadline;
};

/* A call to answer, now or later. */
struct caller {
	fabrt_t *rt;
	fabrt_peer_t peer;
	fabrt_request_t request;
};

/* Gives drain_seconds its default, and returns the option that changes it. */
struct setting service_drain_setting(struct service *service);

/* Listens and prints the port, or exits. */
void service_listen(struct service *service, const char *address);

/* A second call, like the deadline, drops the clients that remain. */
void service_drain(struct service *service);

/* For a server without a loop of its own: listens, drains on SIGINT or SIGTERM, and returns. */
void service_run(struct service *service, const char *address);

/* A drain waits for each job. So that it ends, a client's PEER_DOWN must lead to its jobs' end. */
void service_begin_job(struct service *service);
void service_end_job(struct service *service);

struct caller caller_of(const fabrt_message_t *message);

/* Each returns whether the caller is still connected. */
bool answer(struct caller caller, const void *data, size_t len);
bool refuse(struct caller caller, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
