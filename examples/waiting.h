/* Futures, for clients in a blocking style: submit an operation, then run the loop until the
 * operation ends.
 *
 * Such a client must do all its waiting through these functions, which keep the loop running. A
 * server may drop a client whose loop has stopped. */
#ifndef EXAMPLES_WAITING_H
#define EXAMPLES_WAITING_H

#include <fabrt/fabrt.h>

#include <stdbool.h>

/* The result of one operation. Do not move or free the future before the operation has ended. */
struct future {
	/* For a call: the buffer for the reply, and the length that the reply must have. */
	void *reply;
	size_t reply_len;

	bool ended;
	int status; /* -EREMOTEIO if the server has refused. */
	uint64_t value;
	char why[512];
	fabrt_op_t op;
	fabrt_ticket_t ticket;
};

/* Each of these initialises the future, and returns the fabrt_op_t to submit the operation with. */
fabrt_op_t *into(struct future *future);
fabrt_op_t *reply_into(struct future *future, void *reply, size_t len);

/* Prints the error and exits if @p rc, the result of submitting an operation, is negative. */
void submitted(int rc);

/* Waits for the operation, and returns its status. */
int await_status(fabrt_t *rt, struct future *future);

/* Waits for the operation, and returns its value. On failure, prints the error and exits. */
uint64_t await(fabrt_t *rt, struct future *future);

void await_time(fabrt_t *rt, uint64_t microseconds);
void await_readable(fabrt_t *rt, int fd);

/* Waits for a line or the end of file on stdin. */
void await_enter(fabrt_t *rt);

/* Connects to @p address. On failure, exits with advice that names @p program, the server. */
fabrt_peer_t await_server(fabrt_t *rt, const char *address, const char *program);

#endif
