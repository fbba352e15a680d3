/* Active messages: sends, calls and atomics, which take effect in submit order.
 *
 * outbox.c is the initiator's side, and serve.c the target's. am.c joins the parts of a message or
 * reply that spans frames, and passes the whole to one of the two. */
#ifndef FABRT_AM_AM_H
#define FABRT_AM_AM_H

#include <fabrt/message.h>

#include "channel/channel.h"
#include "mem/regions.h"

/* rt->am */
struct am {
	struct regions *regions;
	struct ranges handlers;		   /* by method */
	struct handler *handler_cache[64]; /* by the low bits of the method */
	struct table requests;
};

/* A message or reply of which some parts have arrived. */
struct partial_message {
	struct record first;
	struct reassembly parts; /* its size is 0 while no message is partial */
	size_t charged;		 /* to the buffer budget */
};

/* peer->am */
struct am_peer {
	struct am *shared;
	struct partial_message partial[2]; /* by lane: a message, and a reply */

	struct list outbox;	    /* the ops that have not been packed in full, in submit order */
	struct list unanswered;	    /* the sends that have been packed, oldest first */
	uint64_t sends_to_complete; /* of those, how many the peer has answered */
	/* By record type: the id of the latest op that has been packed, or 0. */
	uint64_t last_sent[RECORD_ATOMIC + 1];

	struct list requests; /* the peer's calls that await a reply from this side */
	size_t request_count;
	uint64_t message_arrived_at; /* of the latest message that has a timeout */
	bool is_paused;		     /* by fabrt_peer_pause */
};

/* ---- am.c ---- */

/* peer->am is zeroed. */
void am_peer_init(struct peer *peer, struct am *am);
/* Frees the message and the reply that a dropped peer had only begun to send. */
void am_discard_partial(struct peer *peer);

/* Whether the request, which has not been handled yet, may need room in the buffer budget. */
static inline bool am_may_need_budget(const struct peer *peer, const struct record *record)
{
	return peer->peers->budget.is_short && record->type <= RECORD_MESSAGE_PART;
}

/* Whether that request may be handled now. If not, the peer waits for its turn at the budget. */
bool am_admit(struct peer *peer, const struct record *record);
/* The peer's partial message has to wait for something other than its parts. It must not keep
 * other peers waiting meanwhile, so the budget stops counting it. */
void am_uncharge_message(struct peer *peer);
/* Whether the budget is charged for a message that the peer has yet to finish sending. */
static inline bool am_awaits_parts(const struct am_peer *am)
{
	return am->partial[LANE_REQUEST].charged > 0;
}

/* Whether the record, which has not been handled yet, would run a handler. */
bool am_runs_handler(const struct peer *peer, const struct record *record);
/* Handles a RECORD_SEND, RECORD_CALL or RECORD_REPLY. */
void am_handle_message(struct peer *peer, const struct record *record);
/* Handles a RECORD_MESSAGE_PART or RECORD_REPLY_PART. */
void am_handle_part(struct peer *peer, const struct record *record);

/* ---- outbox.c ---- */

/* @type is RECORD_SEND or RECORD_CALL. */
int outbox_message(struct peer *peer, enum record_type type, uint32_t method, const void *data,
		   size_t len, const fabrt_op_t *options);
int outbox_atomic(struct peer *peer, const fabrt_atomic_t *what, const fabrt_key_t *key,
		  uint64_t offset, const fabrt_op_t *options);
int outbox_ping(struct peer *peer, const fabrt_op_t *options);

/* The peer has begun to drain: ends every op that it has not answered, and none of them in doubt.
 */
void outbox_refuse_unhandled(struct peer *peer);
/* Packs ops until none is ready, and returns 0; or returns the error of channel_put. */
int outbox_pack(struct peer *peer);
/* Whether every send, call and atomic so far has taken effect. */
bool outbox_is_idle(struct peer *peer);
/* Applies the atomics at the head of the outbox whose memory is mapped, and returns their number.
 * Call it between sharing_enter and sharing_leave. */
size_t outbox_apply_mapped(struct peer *peer, find_mapping_fn find_mapping);
/* Handles a RECORD_DONE, a RECORD_CALL_PENDING or a whole reply. */
void outbox_handle_answer(struct peer *peer, const struct record *record);
/* Handles a RECORD_HANDLED. It only sets sends_to_complete, so that the caller can run the
 * callbacks within its time slice, one for each call of outbox_complete_send. */
void outbox_handle_handled(struct peer *peer, const struct record *record);
void outbox_complete_send(struct peer *peer);

/* ---- serve.c ---- */

void am_open(struct am *am, struct regions *regions);
void am_close(struct am *am);
/* A NULL @fn removes the handler. */
int serve_method(struct am *am, uint32_t method, fabrt_handler_fn fn, void *arg);
int serve_reply(struct am *am, fabrt_request_t handle, uint32_t code, const void *data, size_t len);
int serve_attach(struct am *am, fabrt_request_t handle, void *arg);

/* Whether the method has ever had a reply that is larger than a peer's own share. */
bool serve_replies_large(struct am *am, uint32_t method);
/* Runs the handler of a whole send or call, and answers. */
void serve_message(struct peer *peer, const struct record *record);
void serve_atomic(struct peer *peer, const struct record *record);
void serve_handle_given_up(struct peer *peer, const struct record *record);
/* The peer is gone: its requests need no reply. */
void serve_discard_requests(struct peer *peer);

#endif
