/* What sends, receives and moves share: whether a link takes one, and its completion. */
#ifndef SIM_SYSTEM_POSTS_H
#define SIM_SYSTEM_POSTS_H

#include "system/cable.h"

struct completion {
	struct nic_event entry;
	struct timer timer;
	struct post *post;
	size_t received;
};

/* 0 if the link takes a send or move now, or else the error to return. */
int admit_post(struct endpoint *ep);

struct completion completion_of(struct endpoint *ep, struct post *post);
/* Queues it after a delay, unless the link has broken by then. */
void completion_send(struct completion *completion);
/* Its news does this, unless it is given something else to do. */
void completion_deliver(struct nic_event *entry);

#endif
