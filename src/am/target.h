/* The owner's side of emulated writes and reads, of notices, and of atomics. */
#ifndef FABRT_AM_TARGET_H
#define FABRT_AM_TARGET_H

#include "am/session.h"

void target_write(struct session *session, const struct record *record);
void target_read(struct session *session, const struct record *record);
void target_notify(struct session *session, const struct record *record);
void target_atomic(struct session *session, const struct record *record);

#endif
