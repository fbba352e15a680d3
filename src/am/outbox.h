/* Sends, calls and atomics, from their submission to their answer. They leave in submit order. */
#ifndef FABRT_AM_OUTBOX_H
#define FABRT_AM_OUTBOX_H

#include "am/session.h"

/* @type is RECORD_SEND or RECORD_CALL. */
int outbox_message(struct session *session, enum record_type type, uint32_t method,
		   const void *data, size_t len, const fabrt_op_t *options);
int outbox_atomic(struct session *session, const fabrt_atomic_t *what, const fabrt_key_t *key,
		  uint64_t offset, const fabrt_op_t *options);
int outbox_ping(struct session *session, const fabrt_op_t *options);

/* As in struct am_hooks. */
int outbox_pack(struct session *session);
/* Takes a DONE, a REACHED or a whole REPLY. */
void outbox_take(struct session *session, const struct record *record);
/* Only sets sends_handled, so that the callbacks can be run one by one, in slices. */
void outbox_take_handled(struct session *session, const struct record *record);
void outbox_finish_send(struct session *session);

#endif
