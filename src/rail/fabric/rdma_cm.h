/* Resolves the address of a peer's NIC without blocking.
 *
 * Before libfabric 1.21, verbs resolves a link's destination inside fi_endpoint, and waits 2 s for
 * a NIC that does not answer. So a link first asks the kernel the same question through librdmacm,
 * and waits for the answer in the loop. The provider then finds the neighbour in the kernel's
 * cache. */
#ifndef FABRT_RAIL_FABRIC_RDMA_CM_H
#define FABRT_RAIL_FABRIC_RDMA_CM_H

#include "rail/fabric/link.h"

typedef int (*connect_fn)(struct link *link, const struct rail_name *to, const uint8_t *token,
			  size_t len);

/* Calls @connect and returns its result, unless the provider could block in it. In that case, calls
 * @connect once @to is resolved, and breaks the link if either step fails. */
int rdma_cm_connect(struct fabric_link *link, const struct rail_name *to, const uint8_t *token,
		    size_t len, connect_fn connect);
/* Does nothing unless the link is waiting for an address. */
void rdma_cm_cancel(struct fabric_link *link);

#endif
