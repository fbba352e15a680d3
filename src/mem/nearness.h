/* Which of a runtime's rails are nearest to some memory. */
#ifndef FABRT_MEM_NEARNESS_H
#define FABRT_MEM_NEARNESS_H

#include "rail/rails.h"

struct nearness {
	struct rails *rails;
	struct topology *topology;
	bool is_checked, matters;
};

/* Each lists places in the best set, and returns how many; 0 if all are as good, or nothing is
 * known. They cannot fail. The first that has a choice to make loads the topology. */
unsigned rails_near_device(struct nearness *nearness, struct pci_id device,
			   uint32_t list[MAX_RAILS]);
unsigned rails_near_memory(struct nearness *nearness, const void *addr, size_t len,
			   uint32_t list[MAX_RAILS]);

/* Sets rails->topology, unless that has been done. */
int nearness_load_topology(struct nearness *nearness);
void nearness_close(struct nearness *nearness);

#endif
