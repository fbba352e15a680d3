/* Which of a runtime's rails are nearest to some memory. */
#ifndef FABRT_RAIL_NEARNESS_H
#define FABRT_RAIL_NEARNESS_H

#include "rail/pci.h"
#include "rail/rails.h"

/* Each lists places in the best set, and returns how many; 0 if all are as good, or nothing is
 * known. They cannot fail. The first that has a choice to make loads the topology. */
unsigned rails_near_device(struct rails *rails, struct pci_id device, uint32_t list[MAX_RAILS]);
unsigned rails_near_memory(struct rails *rails, const void *addr, size_t len,
			   uint32_t list[MAX_RAILS]);

/* Sets rails->topology, unless that has been done. */
int rails_load_topology(struct rails *rails);

#endif
