/* Memory registrations. */
#ifndef FABRT_RAIL_FABRIC_MEMORY_H
#define FABRT_RAIL_FABRIC_MEMORY_H

#include "rail/fabric/fabric.h"

struct registration {
	struct list node;
	struct fid_mr *mr; /* NULL once closed */
	void *descriptor;
	uintptr_t bias; /* from a local address to the provider's for it */
};

/* Before the first registration. Takes RMA from the facts if a closed one would stay reachable. */
void memory_prepare(struct fabric *fabric);

int registration_open(struct fabric *fabric, void *addr, size_t len, uint64_t access,
		      struct registration *registration);
/* Harmless on one that is closed. */
void registration_close(struct registration *registration);
/* Before the endpoint is closed, if they are bound to it. */
void registrations_close_bound(struct fabric *fabric);

/* As in struct rail_ops. */
int memory_register_host(struct rail *rail, void *addr, size_t len, uint32_t rights, struct mr *mr);
int memory_register(struct rail *rail, const struct device_range *range, uint32_t rights,
		    struct mr *mr);
void memory_deregister(struct mr *mr);

#endif
