/* Registers host and device memory with a rail's domain. */
#ifndef FABRT_RAIL_FABRIC_MEMORY_H
#define FABRT_RAIL_FABRIC_MEMORY_H

#include "rail/fabric/fabric.h"

struct registration {
	struct list node;
	struct fid_mr *mr; /* NULL once closed */
	void *descriptor;
	bool needs_flush;
	uintptr_t bias; /* added to a local address to get the address that the provider knows */
};

/* Call before the first registration. Decides whether the rail reaches devices, and turns RMA off
 * if a closed MR would stay reachable. */
void memory_prepare(struct fabric *fabric, const struct query *query);
/* Call once the rail listens. Turns direct access to devices off if the endpoint cannot do it. */
void memory_check_endpoint(struct fabric *fabric);

/* How many bytes the process may pin, or SIZE_MAX. */
size_t memory_pin_limit(void);

int registration_open(struct fabric *fabric, void *addr, size_t len, uint64_t access,
		      struct registration *registration);
/* Does nothing if the registration is already closed. */
void registration_close(struct registration *registration);
/* Call before closing the shared endpoint. Closes the MRs that FI_MR_ENDPOINT has bound to it. */
void registrations_close_bound(struct fabric *fabric);

/* As in struct rail_ops. */
int memory_register_host(struct rail *rail, void *addr, size_t len, uint32_t rights, struct mr *mr);
int memory_register(struct rail *rail, const struct device_range *range, uint32_t rights,
		    struct mr *mr);
void memory_deregister(struct mr *mr);

#endif
