/* Simulated fds. A number is never used twice, so that a use after close shows. */
#ifndef SIM_SYSTEM_DESCRIPTOR_H
#define SIM_SYSTEM_DESCRIPTOR_H

#include "runtime/reactor.h"
#include "system/process.h"

struct descriptor;

struct descriptor_type {
	short (*events)(const struct descriptor *descriptor); /* as from poll(2) */
	void (*release)(struct descriptor *descriptor);	      /* closed, or its process is killed */
};

struct descriptor {
	const struct descriptor_type *type;
	struct process *owner; /* NULL unless it is open */
	struct list node;
	int fd;
	struct watch *watch;
	bool wakes_host; /* it was watched when the last turn ended */
};

/* For the running process. Returns the fd. */
int descriptor_open(struct descriptor *descriptor, const struct descriptor_type *type);
void descriptor_close(struct descriptor *descriptor);
void descriptors_reclaim(struct process *process);
void descriptors_reset(void);

/* Fails the run unless the running process has @fd open. */
struct descriptor *descriptor_find(int fd);
/* What its watch would be told now. */
short descriptor_ready(const struct descriptor *descriptor);
/* It may have become ready. */
void descriptor_signal(struct descriptor *descriptor);

#endif
