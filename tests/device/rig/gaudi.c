/* Pools of Gaudi memory. All the pools of a process are on module 0. */
#include "../../../examples/device/device.h"
#include "vendor.h"

static struct device gaudi;

static void allocate(struct pool *pool)
{
	vendor_require(gaudi.context || gaudi_driver.open(&gaudi, 0), device_error());
	pool->addr = gaudi_driver.allocate(&gaudi, pool->len);
	vendor_require(pool->addr != NULL, device_error());
}

void gaudi_finish(void)
{
	vendor_require(!gaudi.context || gaudi_driver.close(&gaudi), device_error());
}

static void free_pool(struct pool *pool)
{
	vendor_require(gaudi_driver.free(&gaudi, pool->addr), device_error());
}

static void copy(const struct pool *pool, uint64_t address, void *host, size_t len, bool to_device)
{
	uint8_t *memory = pool->addr + (address - (uintptr_t)pool->addr);

	vendor_require(to_device ? gaudi_driver.upload(&gaudi, memory, host, len)
				 : gaudi_driver.download(&gaudi, host, memory, len),
		       device_error());
}

const struct vendor gaudi_vendor = {allocate, free_pool, copy};
