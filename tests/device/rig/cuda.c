#include "vendor.h"

#define CALL(...) VENDOR_CALL("libcuda.so.1", __VA_ARGS__)

enum {
	ATTACH_GLOBAL = 1,
};

static int device_of(const struct pool *pool)
{
	int device;

	CALL(cuDeviceGet, (int *, int), &device, pool->kind == CUDA_SECOND_DEVICE);
	return device;
}

static void enter(const struct pool *pool)
{
	CALL(cuCtxPushCurrent_v2, (void *), pool->context);
}

static void leave(void)
{
	void *left;

	CALL(cuCtxPopCurrent_v2, (void **), &left);
}

static void enter_new_context(struct pool *pool)
{
	if (pool->kind == CUDA_OWN_CONTEXT) {
		CALL(cuCtxCreate_v2, (void **, unsigned, int), &pool->context, 0, device_of(pool));
		return;
	}
	CALL(cuDevicePrimaryCtxRetain, (void **, int), &pool->context, device_of(pool));
	enter(pool);
}

static void allocate(struct pool *pool)
{
	CALL(cuInit, (unsigned), 0);
	enter_new_context(pool);
	if (pool->kind == CUDA_PINNED_HOST)
		CALL(cuMemHostAlloc, (void *, size_t, unsigned), &pool->addr, pool->len, 0);
	else if (pool->kind == CUDA_MANAGED)
		CALL(cuMemAllocManaged, (void *, size_t, unsigned), &pool->addr, pool->len,
		     ATTACH_GLOBAL);
	else
		CALL(cuMemAlloc_v2, (void *, size_t), &pool->addr, pool->len);
	pool->bytes = pool->kind == CUDA_PINNED_HOST ? pool->addr : NULL;
	leave();
}

static void free_pool(struct pool *pool)
{
	enter(pool);
	if (pool->kind == CUDA_PINNED_HOST)
		CALL(cuMemFreeHost, (void *), pool->addr);
	else
		CALL(cuMemFree_v2, (uint64_t), (uintptr_t)pool->addr);
	leave();
	if (pool->kind == CUDA_OWN_CONTEXT)
		CALL(cuCtxDestroy_v2, (void *), pool->context);
	else
		CALL(cuDevicePrimaryCtxRelease_v2, (int), device_of(pool));
}

/* A copy from pageable memory may return before it has arrived; a copy back waits for it. */
static void copy(const struct pool *pool, uint64_t address, void *host, size_t len, bool to_device)
{
	uint8_t byte;

	if (pool->bytes) {
		copy_by_cpu(pool, address, host, len, to_device);
		return;
	}
	enter(pool);
	if (to_device)
		CALL(cuMemcpyHtoD_v2, (uint64_t, const void *, size_t), address, host, len);
	CALL(cuMemcpyDtoH_v2, (void *, uint64_t, size_t), to_device ? &byte : host, address,
	     to_device ? 1 : len);
	leave();
}

const struct vendor cuda_vendor = {allocate, free_pool, copy};
