/* The simulated rail behind rail/rail.h: discovery, opening, and the event queue. The local rail is
 * a NIC too, whose provider reaches only one machine. */
#ifndef SIM_SYSTEM_NIC_H
#define SIM_SYSTEM_NIC_H

#include "core/config.h"
#include "system/process.h"

/* Identifies a rail, whichever process has it open. The index counts the host's rails of one
 * provider. */
struct rail_id {
	unsigned host, index;
};

struct nic {
	struct rail rail;
	struct rail_ops ops;
	const struct provider *provider;
	struct rail_id id;
	struct loop *loop;
	struct process *process;
	struct descriptor descriptor;
	struct watch watch;
	struct poller poller;
	struct list queue; /* of nic_event, for the next poll */
	bool armed;	   /* only then does a queued entry make the fd readable */
	struct list endpoints, mrs;
};

/* An entry in a NIC's queue. */
struct nic_event {
	struct list node;
	struct endpoint *ep;
	void (*deliver)(struct nic_event *entry);
};

void nics_reset(void);

/* Fails the run unless the running process has the rail open. */
struct nic *nic_of(struct rail *rail);
struct rail_id rail_id_from_name(const struct provider *provider, const struct rail_name *name);
/* Returns NULL if no rail listens there. */
struct nic *nic_at(const struct provider *provider, struct rail_id id);
/* Converts the index that an event reports to that of a rail_id. Fails the run if the host has no
 * such rail, or if it is the local rail. */
unsigned nic_index_of(unsigned host, uint64_t runtime_index);
void nic_enqueue(struct nic *nic, struct nic_event *entry);

static inline bool nic_is_open(const struct nic *nic)
{
	return nic->descriptor.owner != NULL;
}

static inline bool rail_ids_equal(struct rail_id a, struct rail_id b)
{
	return a.host == b.host && a.index == b.index;
}

#endif
