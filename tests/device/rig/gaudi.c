#include "vendor.h"

#define CALL(...) VENDOR_CALL("libSynapse.so", __VA_ARGS__)

static bool is_acquired;
static uint32_t device;

static void call_bare(const char *name)
{
	vendor_require(((int (*)(void))vendor_function("libSynapse.so", name))() == 0, name);
}

static void allocate(struct pool *pool)
{
	if (!is_acquired) {
		call_bare("synInitialize");
		CALL(synDeviceAcquireByModuleId, (uint32_t *, uint32_t), &device, 0);
		is_acquired = true;
	}
	CALL(synDeviceMalloc, (uint32_t, uint64_t, uint64_t, uint32_t, void *), device, pool->len,
	     0, 0, &pool->addr);
}

void gaudi_finish(void)
{
	if (!is_acquired)
		return;
	CALL(synDeviceRelease, (uint32_t), device);
	call_bare("synDestroy");
	is_acquired = false;
}

static void free_pool(struct pool *pool)
{
	CALL(synDeviceFree, (uint32_t, uint64_t, uint32_t), device, (uintptr_t)pool->addr, 0);
}

static void copy(const struct pool *pool, uint64_t address, void *host, size_t len, bool to_device)
{
	uint64_t from = to_device ? (uintptr_t)host : address;
	uint64_t to = to_device ? address : (uintptr_t)host;
	void *stream;

	(void)pool;
	CALL(synHostMap, (uint32_t, uint64_t, const void *), device, len, host);
	CALL(synStreamCreateGeneric, (void **, uint32_t, uint32_t), &stream, device, 0);
	CALL(synMemCopyAsync, (void *, uint64_t, uint64_t, uint64_t, int), stream, from, len, to,
	     !to_device);
	CALL(synStreamSynchronize, (void *), stream);
	CALL(synStreamDestroy, (void *), stream);
	CALL(synHostUnmap, (uint32_t, const void *), device, host);
}

const struct vendor gaudi_vendor = {allocate, free_pool, copy};
