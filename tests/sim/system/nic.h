/* The rail behind rail/rail.h: how it is found and opened, and its queue. */
#ifndef SIM_SYSTEM_NIC_H
#define SIM_SYSTEM_NIC_H

#include "core/config.h"
#include "system/process.h"

/* Where a rail is, whichever process has it open. */
struct rail_id {
	unsigned host, index;
};

struct nic {
	struct rail rail;
	const struct provider *provider;
	struct rail_id id;
	struct loop *loop;
	struct process *process;
	struct descriptor descriptor;
	struct watch watch;
	struct poller poller;
	struct list queue; /* for the next poll */
	bool armed;	   /* only then does news make the fd readable */
	struct list endpoints, mrs;
};

/* An entry in a NIC's queue. */
struct nic_event {
	struct list node;
	struct endpoint *ep;
	void (*deliver)(struct nic_event *entry);
};

void nics_reset(void);

/* Fails the run unless the running process has it open. */
struct nic *nic_of(struct rail *rail);
struct rail_id rail_id_from_name(const struct provider *provider, const struct rail_name *name);
/* NULL if none listens there. */
struct nic *nic_at(const struct provider *provider, struct rail_id id);
/* The place of the host's rail with that index; fails the run if it has none. */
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
