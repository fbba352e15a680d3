/* The type Ticket: one operation, from its submission to its outcome.
 *
 * A ticket in flight holds a reference to itself and to its memory. Its callback runs without the
 * GIL, and stores the outcome. The next thread that passes by with the GIL drops the references. */
#ifndef FABRT_NATIVE_TICKET_H
#define FABRT_NATIVE_TICKET_H

#include "core.h"

/* What a success returns. */
enum outcome {
	OUTCOME_NONE,
	OUTCOME_CONNECTED, /* nothing, and a failure also shows in the peer's operations */
	OUTCOME_VALUE,
	OUTCOME_BYTE_COUNT,
	OUTCOME_REPLY,
};

struct ticket {
	PyObject ob_base;
	struct core *core;
	fabrt_ticket_t id; /* zero if libfabrt has refused the operation */
	fabrt_peer_t peer; /* of a connect */
	enum outcome outcome;
	PyObject *loans; /* keeps the operation's memory in place */
	_Atomic uint32_t state;
	_Atomic(struct watch *) watches;
	struct ticket *next_ended;
	bool is_observed; /* its failure has been raised */

	/* Valid once the ticket is done. */
	int status;
	bool in_doubt;
	uint64_t value, elapsed_ns;
	char *data; /* the reply, or the detail of a failure */
	size_t len;
	PyObject *reply; /* replaces data */
};

extern PyTypeObject *ticket_type;
extern PyType_Spec ticket_spec;

struct ticket *ticket_new(struct core *core, enum outcome outcome);
/* The callback of every operation. Submitting one with it needs a reference for the flight. */
void ticket_end(void *ticket, const fabrt_result_t *result);
/* Fails a ticket whose peer is gone, with fabrt_error. If @connect is given and fails, the ticket
 * gets that failure instead, as it would have if it had been submitted a moment earlier. */
bool ticket_fail_unconnected(struct ticket *ticket, struct ticket *connect);

bool ticket_is_done(struct ticket *ticket);
/* Waits with the GIL held, for a ticket whose callback is running on the dispatcher. */
void ticket_await_callback(struct ticket *ticket);

/* Drops the references of the tickets that have ended. That may run any Python code. */
void tickets_reap(struct core *core);

#endif
