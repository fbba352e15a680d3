/* Sends a channel's frames. */
#ifndef FABRT_AM_SENDER_H
#define FABRT_AM_SENDER_H

#include "am/channel.h"

/* Sends the lane's frames, as far as credits reach. Returns whether it sent any. */
bool sender_send(struct channel *channel, enum lane lane);
/* Sends again those that a failed link may have lost. The receiver takes each number once. */
void sender_resend(struct channel *channel);
/* Sends a bare header for each grant, probe or echo that no frame has carried. */
void sender_send_due(struct channel *channel);

/* False if it acknowledges frames that were never sent. */
bool sender_take_grants(struct channel *channel, const struct frame_header *header);
void sender_take_echo(struct line *line);
/* The line's link has closed, and returned its posts. */
void sender_reclaim(struct line *line);
/* Frees the frames that are unsent or kept. */
void sender_destroy(struct channel *channel);

#endif
