/* A simulated process: whose memory, fds and links are whose, and when it gets to run. */
#ifndef SIM_SYSTEM_PROCESS_H
#define SIM_SYSTEM_PROCESS_H

#include "core/agenda.h"
#include "runtime/list.h"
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

/* Host n has the address 10.0.0.(n + 1). */
union ip host_address(unsigned host, uint16_t port);
unsigned host_at(const union ip *address);

#endif
