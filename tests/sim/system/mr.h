/* Memory registrations (MRs): which memory a simulated NIC may touch. */
#ifndef SIM_SYSTEM_MR_H
#define SIM_SYSTEM_MR_H

#include "system/nic.h"

void mrs_reset(void);
/* Among the rails of the host's best provider, only those in @rail_mask may use this memory. */
void mrs_restrict(const uint8_t *bytes, size_t len, unsigned rail_mask);

int mrs_register_host(struct rail *rail, void *addr, size_t len, uint32_t rights, struct mr *mr);
int mrs_register_device(struct rail *rail, const struct device_range *range, uint32_t rights,
			struct mr *mr);
void mrs_deregister(struct mr *mr);

/* Returns the address that a peer's RMA request targets, or NULL if this NIC lacks the rkey. Fails
 * the run if the MR does not allow the request. */
uint8_t *mrs_resolve(struct nic *nic, const struct rma_request *request);
/* Fails the run unless the NIC may touch the local memory of its own RMA request. */
void mrs_check_local(const struct nic *nic, const struct rma_request *request);

#endif
