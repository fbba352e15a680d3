/* Sends, calls and replies. A peer's nth message has method n, so that even an empty message can be
 * identified. */
#ifndef SIM_MODEL_MESSAGES_H
#define SIM_MODEL_MESSAGES_H

#include "model/operation.h"

int messages_serve(struct node *node);

void messages_send(struct side *side);
void messages_call(struct side *side);
/* After FABRT_EVENT_WRITABLE: fails the run if @len bytes are refused again. */
void messages_send_what_fits(struct side *side, size_t len);
/* Replies to one of the calls that the node's handlers have held. Returns false if there is
 * none. */
bool messages_reply_later(struct node *node);

void messages_check_given_up(struct side *side, const fabrt_result_t *result);
/* Fails the run unless the replies that @side has made before @seq have reached the remote side. */
void messages_check_replies_arrived(const struct side *side, seq_t seq);

#endif
