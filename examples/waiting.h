/* For clients that read from top to bottom: submit an operation, then turn the loop until it ends.
 * Whatever a client waits for, it waits here, since one whose loop stands still is dropped. */
#ifndef EXAMPLES_WAITING_H
#define EXAMPLES_WAITING_H

#include <fabrt/fabrt.h>

#include <stdbool.h>

/* One operation. It stays in place until that has ended. */
struct future {
	/* For a call: where its reply goes, which must have this length. */
	void *reply;
	size_t reply_len;

	bool ended;
	int status; /* -EREMOTEIO if the server has refused. */
	uint64_t value;
	char why[512];
	fabrt_op_t op;
	fabrt_ticket_t ticket;
};

/* Each gives the op to submit with. */
fabrt_op_t *into(struct future *future);
fabrt_op_t *reply_into(struct future *future, void *reply, size_t len);

/* Returns if @p rc, the result of a submit, is 0; otherwise says why and exits. */
void submitted(int rc);

/* Returns the status. */
int await_status(fabrt_t *rt, struct future *future);

/* Returns the value; or, if the operation has failed, says why and exits. */
uint64_t await(fabrt_t *rt, struct future *future);

void await_time(fabrt_t *rt, uint64_t microseconds);
void await_readable(fabrt_t *rt, int fd);

/* Waits for a line on stdin, or for its end. */
void await_enter(fabrt_t *rt);

/* Returns once @p program, the server, is up there; or exits. */
fabrt_peer_t await_server(fabrt_t *rt, const char *address, const char *program);

#endif
