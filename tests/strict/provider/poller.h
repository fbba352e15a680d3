/* Manual progress and the wait fd of one queue. Work is done only when the client reads the
 * queue. */
#pragma once

#include <rdma/fi_eq.h>

#include "base.h"

struct poller {
	int epoll;
	int timer; /* -1 if the client cannot sleep */
	struct list watches;
	uint64_t next; /* the time of the next work that no socket signals */
	bool armed;
};

struct watch {
	struct list node;
	struct poller *poller;
	int fd;
	uint32_t events;
	bool ready;
	/* Called on every run, and must request its wake-up again each time. It may stop only its
	 * own watch. */
	void (*serve)(struct watch *watch);
};

int poller_open(struct poller *poller, enum fi_wait_obj wait);
void poller_close(struct poller *poller);
void poller_run(struct poller *poller);
/* Call this after a run that has left the queue empty. */
void poller_arm(struct poller *poller);
void poller_wake_at(struct poller *poller, uint64_t time);
int poller_control(const struct poller *poller, int command, void *argument);

void watch_start(struct watch *watch, struct poller *poller, int fd, void (*serve)(struct watch *));
void watch_want(struct watch *watch, uint32_t events);
/* Returns the fd, which stays open. */
int watch_stop(struct watch *watch);
void watch_close(struct watch *watch);
