/* Which memory a simulated NIC may touch. */
#ifndef SIM_SYSTEM_EXPOSURES_H
#define SIM_SYSTEM_EXPOSURES_H

#include "system/nic.h"

void exposures_reset(void);
/* Of the host's best provider, only the rails whose places are in the mask may move these bytes. */
void exposures_confine(const uint8_t *bytes, size_t len, unsigned places);

int exposures_add(struct rail *rail, void *addr, size_t len, uint32_t rights, struct mr *mr);
void exposures_remove(struct mr *mr);

/* Where a peer's move lands, or NULL if this NIC lacks the key. Fails the run if the key does not
 * allow it. */
uint8_t *exposures_resolve(struct nic *nic, const struct rma_request *move);
/* Fails the run unless the NIC may touch the local memory of its own move. */
void exposures_check_local(const struct nic *nic, const struct rma_request *move);

#endif
