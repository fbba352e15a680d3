/* The rail behind rail/rail.h: how it is found and opened, and its queue. */
#ifndef SIM_SYSTEM_NIC_H
#define SIM_SYSTEM_NIC_H

#include "core/gear.h"
#include "system/descriptor.h"

/* Where a rail is, whichever process has it open. */
struct spot {
	unsigned host, place;
};

struct nic {
	struct rail rail;
	const struct provider *provider;
	struct spot spot;
	struct loop *loop;
	struct process *process;
	struct descriptor descriptor;
	struct watch watch;
	struct poller source;
	struct list news; /* for the next poll */
	bool armed;	  /* only then does news make the fd readable */
	struct list plugs, exposures;
};

/* An entry in a NIC's queue. */
struct news {
	struct list node;
	struct plug *plug;
	void (*tell)(struct news *news);
};

void nics_reset(void);

/* Fails the run unless the running process has it open. */
struct nic *nic_of(struct rail *rail);
struct spot nic_spot_named(const struct provider *provider, const struct rail_name *name);
/* NULL if none listens there. */
struct nic *nic_at(const struct provider *provider, struct spot spot);
/* The place of the host's rail with that index; fails the run if it has none. */
unsigned nic_place_of(unsigned host, uint64_t index);
void nic_announce(struct nic *nic, struct news *news);

static inline bool nic_is_open(const struct nic *nic)
{
	return nic->descriptor.owner != NULL;
}

static inline bool spots_equal(struct spot a, struct spot b)
{
	return a.host == b.host && a.place == b.place;
}

#endif
