/* Chooses the rails that are nearest to some memory. */
#ifndef FABRT_MEM_NEARNESS_H
#define FABRT_MEM_NEARNESS_H

#include "rail/rails.h"

struct nearness {
	struct rails *rails;
	struct topology *topology; /* with the NICs of the best rail set; NULL until needed */
	bool is_checked;	   /* `matters` has been computed */
	bool matters;		   /* the rails are on several NICs, all in the topology */
};

/* These two list indexes in the best rail set, and return how many. They return 0 if all rails are
 * equally near or the answer is unknown. They load the topology only if the rails' NICs differ. */
unsigned rails_near_device(struct nearness *nearness, struct pci_id device,
			   uint32_t list[MAX_RAILS]);
unsigned rails_near_memory(struct nearness *nearness, const void *addr, size_t len,
			   uint32_t list[MAX_RAILS]);

/* Sets nearness->topology, unless it is already loaded. */
int nearness_load_topology(struct nearness *nearness);
void nearness_close(struct nearness *nearness);

#endif
