/* A peer's operations, in submit order: limits, fences, flushes, and each one's callback.
 *
 * Three things happen to an entry, in any order but for the last:
 *  - it ends: its status is fixed, and then reported;
 *  - it retires: the folder that carries it out is done with it, and it has had all its effect;
 *  - it is freed, once reported and retired.
 * A cancelled message that has left ends long before it retires. Fences and flushes wait until an
 * entry is freed, so one that is submitted before a failure has been reported still sees it. */
#ifndef FABRT_PEER_LEDGER_H
#define FABRT_PEER_LEDGER_H

#include "runtime/op.h"

struct peer;
struct entry;

struct entry_type {
	struct op_type op;
	void (*start)(struct entry *entry);   /* its fence, if any, has been passed */
	void (*discard)(struct entry *entry); /* the peer is gone: free what it holds */
	bool lends_buffer;
	bool awaits_reply; /* so a flush does not answer for it */
};

struct entry {
	struct op op;
	struct peer *peer;
	struct list in_ledger;
	struct list unsettled; /* while fences and flushes must wait for it */
	struct list held;      /* while it waits behind its fence */
	struct list lent;      /* while only a flush would return its buffer */
	uint64_t serial;
	size_t bytes;	 /* its charge against queue_bytes */
	const char *why; /* what the status alone does not say of a failure, or NULL */
	int doom;	 /* the failure with which it will end, once its posts have drained; or 0 */
	bool in_doubt;	 /* it may have had an effect on the peer */
	bool retired;
};

struct failure {
	int status;
	bool in_doubt;
	const char *what, *why;
};

struct ledger {
	struct list entries, unsettled, lent, fences, flushes, cancelled_flushes;
	uint64_t submitted;
	size_t ops, bytes;

	struct failure unflushed; /* of an operation without a callback; no flush has it yet */
	unsigned flushes_owing;	  /* that have such a failure to report */
	struct list
		*last_owing; /* the flush that took the last one, or NULL: a place to search from */
	/* In src/am's own unit: where the last reply is, and how far the peer has them. */
	uint64_t replied, replies_received;

	bool refused; /* a writable event is due once refused_bytes fit */
	size_t refused_bytes;
	struct task writable;
};

void ledger_init(struct ledger *ledger);
/* The peer is gone, and touches no memory any more: ends everything with its status. */
void ledger_abort(struct peer *peer);

/* -EAGAIN unless another operation with @bytes of copies fits. */
int ledger_check_room(struct peer *peer, size_t bytes);
/* Fill the rest in, then call entry_submit; or op_free, to go back. NULL if memory is short. */
struct entry *entry_new(struct peer *peer, const struct entry_type *type, size_t bytes);
void entry_submit(struct entry *entry, const fabrt_op_t *options);

/* Has its end reported soon. Does nothing if it has ended. */
void entry_end(struct entry *entry, int status);
/* Ends and retires it and, unless it had ended, runs its callback now, with @result's status,
 * value and data. */
void entry_finish(struct entry *entry, fabrt_result_t *result);
/* May free it. */
void entry_retire(struct entry *entry);
/* A call has reached its handler. */
void entry_reached(struct entry *entry);
/* The entry of @peer that has this id and has not retired; or NULL. */
struct entry *entry_find(const struct peer *peer, uint64_t id);

static inline const struct entry_type *entry_type(const struct entry *entry)
{
	return container_of(entry->op.type, const struct entry_type, op);
}

/* What a status means when an operation on a peer ends with it. */
const char *status_why(int status);

static inline struct failure entry_failure(const struct entry *entry, int status)
{
	return (struct failure){status, entry->in_doubt, entry->op.type->name,
				entry->why ? entry->why : status_why(status)};
}

static inline bool entry_is_fenced(const struct entry *entry)
{
	return list_linked(&entry->held);
}

#endif
