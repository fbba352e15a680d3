/* Sends, calls and replies. A peer's nth message has the method n, so that even an empty one can be
 * told from the others. */
#ifndef SIM_MODEL_MESSAGES_H
#define SIM_MODEL_MESSAGES_H

#include "model/operation.h"

int messages_serve(struct node *node);

void messages_send(struct side *side);
void messages_call(struct side *side);
/* After FABRT_EVENT_WRITABLE: fails the run if @len bytes are refused again. */
void messages_send_what_fits(struct side *side, size_t len);
/* Answers one of the calls that its handlers have held back. False if there is none. */
bool messages_reply_later(struct node *node);

void messages_check_given_up(struct side *side, const fabrt_result_t *result);
/* Fails the run unless the replies that @side has made before @moment have reached its twin. */
void messages_check_replies_arrived(const struct side *side, seq_t seq);

#endif
