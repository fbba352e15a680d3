/* Pools of CUDA memory. The examples' driver does the ordinary work. This file adds what only the
 * tests need: a context other than the primary one, managed memory and pinned host memory. */
#include "../../../examples/device/device.h"
#include "vendor.h"

#define CALL(...) VENDOR_CALL("libcuda.so.1", __VA_ARGS__)

enum {
	ATTACH_GLOBAL = 1,
};

static void require(bool succeeded)
{
	vendor_require(succeeded, device_error());
}

static void enter(const struct pool *pool)
{
	CALL(cuCtxPushCurrent_v2, (void *), pool->device.context);
}

static void leave(void)
{
	void *left;

	CALL(cuCtxPopCurrent_v2, (void **), &left);
}

static void replace_primary_context(struct device *device)
{
	require(cuda_driver.close(device));
	CALL(cuCtxCreate_v2, (void **, unsigned, int), &device->context, 0, (int)device->id);
	leave();
}

static void allocate(struct pool *pool)
{
	require(cuda_driver.open(&pool->device, pool->kind == CUDA_SECOND_DEVICE));
	if (pool->kind == CUDA_OWN_CONTEXT)
		replace_primary_context(&pool->device);
	if (pool->kind == CUDA_PINNED_HOST) {
		enter(pool);
		CALL(cuMemHostAlloc, (void *, size_t, unsigned), &pool->addr, pool->len, 0);
		leave();
		pool->bytes = pool->addr;
	} else if (pool->kind == CUDA_MANAGED) {
		enter(pool);
		CALL(cuMemAllocManaged, (void *, size_t, unsigned), &pool->addr, pool->len,
		     ATTACH_GLOBAL);
		leave();
	} else {
		pool->addr = cuda_driver.allocate(&pool->device, pool->len);
		require(pool->addr != NULL);
	}
}

static void free_pool(struct pool *pool)
{
	if (pool->kind == CUDA_PINNED_HOST) {
		enter(pool);
		CALL(cuMemFreeHost, (void *), pool->addr);
		leave();
	} else {
		require(cuda_driver.free(&pool->device, pool->addr));
	}
	if (pool->kind == CUDA_OWN_CONTEXT)
		CALL(cuCtxDestroy_v2, (void *), pool->device.context);
	else
		require(cuda_driver.close(&pool->device));
}

static void copy(const struct pool *pool, uint64_t address, void *host, size_t len, bool to_device)
{
	uint8_t *memory = pool->addr + (address - (uintptr_t)pool->addr);
	uint8_t byte;

	if (pool->bytes) {
		copy_by_cpu(pool, address, host, len, to_device);
	} else if (to_device) {
		/* Reading a byte back waits for the upload. synchronize would also wait for fabrt's
		 * copies, and so hide one that fabrt had failed to wait for. */
		require(cuda_driver.upload(&pool->device, memory, host, len));
		require(cuda_driver.download(&pool->device, &byte, memory, 1));
	} else {
		require(cuda_driver.download(&pool->device, host, memory, len));
	}
}

const struct vendor cuda_vendor = {allocate, free_pool, copy};
