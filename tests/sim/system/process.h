/* A simulated process: whose memory, fds and links are whose, and when it gets to run. */
#ifndef SIM_SYSTEM_PROCESS_H
#define SIM_SYSTEM_PROCESS_H

#include "core/scheduler.h"
#include "runtime/heap.h"
#include "runtime/list.h"
#include "runtime/reactor.h"
#include "wire/address.h"

struct process {
	unsigned host;
	bool ended;
	void (*turn)(struct process *process); /* its host loop has found the reactor's fd ready */
	struct timer wake_up, timer;
	uint64_t stalled_until;
	uint64_t short_until; /* of memory and fds */
	unsigned shortage_chance;
	struct list blocks, descriptors;
};

/* The process on whose behalf the library is being called. */
extern struct process *running;

void process_start(struct process *process, unsigned host, void (*turn)(struct process *process));
/* Has it turn before long. */
void process_wake(struct process *process);
/* Fails the run if it still holds a block or an fd. */
void process_exit(struct process *process);
/* Takes back all that it holds, as the kernel would. */
void process_kill(struct process *process);

bool process_is_stalled(const struct process *process);
/* Whether the running process is denied what it asks for now. @what names that in the tally. */
bool process_is_denied(const char *what);

enum {
	PORTS_PER_HOST = 10000
};

/* Machine n has the address 10.0.0.(n + 1). Each host has its own range of ports, and @port counts
 * from the start of that range. host_at and port_at return the two arguments again. */
union ip host_address(unsigned host, uint16_t port);
unsigned host_at(const union ip *address);

static inline uint16_t port_at(const union ip *address)
{
	return ip_port(address) % PORTS_PER_HOST;
}

/* Simulated fds. A number is never used twice, so that a use after close shows. */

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

/* The allocator behind runtime/heap.h: it knows each block's process, and can fail. */

void heap_reclaim(struct process *process);

#endif
