/* A simulated process: when it runs, and the fds and heap blocks that it owns. */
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
	void (*turn)(struct process *process); /* called when the reactor's fd is ready */
	struct timer wake_up, timer;
	uint64_t stalled_until;
	uint64_t short_until; /* until then, the process is short of memory and fds */
	unsigned shortage_chance;
	struct list blocks, descriptors;
};

/* The process on whose behalf the library is being called. */
extern struct process *running;

void process_start(struct process *process, unsigned host, void (*turn)(struct process *process));
/* Schedules a turn of the process, after a short delay. */
void process_wake(struct process *process);
/* Fails the run if the process still holds a heap block or an fd. */
void process_exit(struct process *process);
/* Frees all that the process holds, as the kernel would. */
void process_kill(struct process *process);

bool process_is_stalled(const struct process *process);
/* Whether a shortage denies the running process a resource now. @what names the resource in the
 * tally. */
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

/* Simulated fds. No number is used twice, so a use after close is detected. */

struct descriptor;

struct descriptor_type {
	short (*events)(const struct descriptor *descriptor); /* as from poll(2) */
	/* On close, or when the process is killed. */
	void (*release)(struct descriptor *descriptor);
};

struct descriptor {
	const struct descriptor_type *type;
	struct process *owner; /* NULL unless the fd is open */
	struct list node;
	int fd;
	struct watch *watch;
	bool wakes_host; /* the fd was watched when the last turn ended */
};

/* Opens an fd in the running process, and returns it. */
int descriptor_open(struct descriptor *descriptor, const struct descriptor_type *type);
void descriptor_close(struct descriptor *descriptor);
void descriptors_reclaim(struct process *process);
void descriptors_reset(void);

/* Fails the run unless the running process has @fd open. */
struct descriptor *descriptor_find(int fd);
/* The events that the fd's watch would get now. */
short descriptor_ready(const struct descriptor *descriptor);
/* Call this when the fd may have become ready. */
void descriptor_signal(struct descriptor *descriptor);

/* Frees the heap blocks of a process. The allocator behind runtime/heap.h records each block's
 * owner, and fails during a shortage. */

void heap_reclaim(struct process *process);

#endif
