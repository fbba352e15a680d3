/* Receives a channel's frames, and reads their records in order. */
#ifndef FABRT_AM_RECEIVER_H
#define FABRT_AM_RECEIVER_H

#include "am/channel.h"

/* For the line's new link. */
int receiver_post_receives(struct line *line);
/* Forgets all that has arrived. */
void receiver_reset(struct channel *channel);

/* The lane's next record, valid until the next call for that lane. False if none has arrived, or
 * the peer has just been dropped for a malformed one. */
bool receiver_next(struct channel *channel, enum lane lane, struct record *record);
/* This side is leaving: makes a grant due for every answer that it has read. */
void receiver_own_up(struct channel *channel);

#endif
