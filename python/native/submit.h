/* What all submissions share: their options, their ticket, and their chain to another operation. */
#ifndef FABRT_NATIVE_SUBMIT_H
#define FABRT_NATIVE_SUBMIT_H

#include "ticket.h"

/* A peer, as Python code names it: by its id, or by the Ticket of its connect. */
struct target {
	fabrt_peer_t peer;
	struct ticket *connect;
};

int convert_target(PyObject *object, void *result);

struct submission {
	/* Calls libfabrt, and runs no Python code. It may be called twice. */
	int (*start)(const struct submission *submission, fabrt_t *rt, const fabrt_op_t *op);
	void *arg;
	struct core *core;
	struct target target;
	PyObject *options; /* a dict of the keywords in fabrt.Options, or NULL */
	enum outcome outcome;
	PyObject *loans;
	int is_write;
};

/* Returns the operation's Ticket. A peer that is gone fails the ticket, because that can happen at
 * any moment. Any other refusal raises an exception. */
PyObject *submit(const struct submission *submission);

#endif
