/* The buffer budget limits the memory in which a runtime holds data for all of its peers together.
 * The buffer_bytes setting is its limit.
 *
 * Each peer has a small share of its own, which the budget does not count. So small messages and
 * small replies always go on, whatever other peers hold. Three things are charged to the budget:
 *  - credit beyond a lane's initial credit, since the receiver may have to hold those frames;
 *  - the buffer in which a large message or reply is joined;
 *  - unsent answers beyond the peer's own share.
 * A request that would add a large charge waits, in its frame, until the budget has room. Peers
 * take turns for that room, so the charges exceed the limit by one message or reply at most.
 *
 * Two kinds of reply are charged but never wait: an incoming reply to one of this side's calls, and
 * an outgoing reply that the application gives after its handler has returned. */
#ifndef FABRT_PEER_BUDGET_H
#define FABRT_PEER_BUDGET_H

#include "runtime/list.h"

#define OWN_SHARE (256 * KIB)

struct peer;

struct budget {
	bool is_short; /* the limit is reached, or peers wait for room */
	uint64_t limit, used;
	uint64_t credit;     /* the part of `used` that is credit; at most half of the limit */
	struct list waiting; /* peers, through in_budget_queue */
	struct peer *turn;   /* the peer that has been woken to use the room */
};

void budget_init(struct budget *budget, uint64_t limit);
void budget_charge(struct budget *budget, uint64_t bytes);
void budget_release(struct budget *budget, uint64_t bytes);

enum budget_position {
	QUEUE_LAST,
	QUEUE_FIRST,
};

/* Whether the peer may add a large charge now. If not, the peer is queued, and its receive task
 * runs when its turn has come. */
bool budget_admit(struct peer *peer, enum budget_position position);
/* Call when the peer's receive task has run, and when the peer is torn down. */
void budget_end_turn(struct peer *peer);

#endif
