/* The dialler's side of a connect: resolves the address, leads the handshake, and falls back to the
 * next transport if no link comes up. docs/architecture.md has the state diagram. */
#ifndef FABRT_CORE_DIAL_H
#define FABRT_CORE_DIAL_H

#include "peer/peer.h"

/* Parses the address in @text, and allocates all that a connect needs. Call dial_start or dial_free
 * next. */
int dial_new(struct rails *rails, const char *text, struct dial **made);
void dial_free(struct dial *dial);
void dial_start(struct dial *dial, struct peer *peer, const fabrt_op_t *options);

/* Every link on the current transport has failed and closed, the last with @status. */
void dial_no_link(struct peer *peer, int status);
/* The peer is about to come up, or has been dropped. These two do nothing if it is not dialling.
 * dial_stop ends all activity. dial_report then runs the connect's callback and frees the dial. */
void dial_stop(struct peer *peer);
void dial_report(struct peer *peer);

#endif
