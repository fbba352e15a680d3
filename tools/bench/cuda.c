/* Memory of a CUDA device, in its primary context. */
#include "driver.h"

static struct {
	int (*init)(unsigned flags);
	int (*count_devices)(int *count);
	int (*get_device)(int *device, int ordinal);
	int (*retain_context)(void **context, int device);
	int (*release_context)(int device);
	int (*push_context)(void *context);
	int (*pop_context)(void **context);
	int (*allocate)(uint64_t *address, size_t len);
	int (*release)(uint64_t address);
	int (*copy_to_device)(uint64_t to, const void *from, size_t len);
	int (*copy_to_host)(void *to, uint64_t from, size_t len);
	int (*synchronize)(void);
} cuda;

static const struct symbol symbols[] = {
	{"cuInit", &cuda.init},
	{"cuDeviceGetCount", &cuda.count_devices},
	{"cuDeviceGet", &cuda.get_device},
	{"cuDevicePrimaryCtxRetain", &cuda.retain_context},
	{"cuDevicePrimaryCtxRelease_v2", &cuda.release_context},
	{"cuCtxPushCurrent_v2", &cuda.push_context},
	{"cuCtxPopCurrent_v2", &cuda.pop_context},
	{"cuMemAlloc_v2", &cuda.allocate},
	{"cuMemFree_v2", &cuda.release},
	{"cuMemcpyHtoD_v2", &cuda.copy_to_device},
	{"cuMemcpyDtoH_v2", &cuda.copy_to_host},
	{"cuCtxSynchronize", &cuda.synchronize},
};

static int device;
static void *context; /* Current, for as long as the driver is open. */

static bool find_device(int ordinal)
{
	int count = 0;

	if (!driver_check("cuInit", cuda.init(0)) ||
	    !driver_check("cuDeviceGetCount", cuda.count_devices(&count)))
		return false;
	if (ordinal >= count)
		return driver_fail("there is no CUDA device %d: this host has %d", ordinal, count);
	return driver_check("cuDeviceGet", cuda.get_device(&device, ordinal));
}

static bool enter_context(void)
{
	void *primary;

	if (!driver_check("cuDevicePrimaryCtxRetain", cuda.retain_context(&primary, device)))
		return false;
	if (driver_check("cuCtxPushCurrent", cuda.push_context(primary)))
		context = primary;
	else
		cuda.release_context(device);
	return context != NULL;
}

static bool open_driver(int ordinal)
{
	static const char *const files[] = {"libcuda.so.1", NULL};

	return context || (driver_load(files, symbols, COUNT_OF(symbols)) &&
			   find_device(ordinal == ANY_DEVICE ? 0 : ordinal) && enter_context());
}

static void close_driver(void)
{
	if (!context)
		return;
	cuda.pop_context(&context);
	cuda.release_context(device);
	context = NULL;
}

static bool allocate(uint64_t len, uint64_t *address)
{
	return driver_check("cuMemAlloc", cuda.allocate(address, len));
}

static void release(uint64_t address)
{
	cuda.release(address);
}

static bool download(void *to, uint64_t from, size_t len)
{
	return driver_check("cuMemcpyDtoH", cuda.copy_to_host(to, from, len));
}

/* From pageable memory, a copy may return before it has reached the device. */
static bool upload(uint64_t to, const void *from, size_t len)
{
	return driver_check("cuMemcpyHtoD", cuda.copy_to_device(to, from, len)) &&
	       driver_check("cuCtxSynchronize", cuda.synchronize());
}

const struct driver cuda_driver = {
	.open = open_driver,
	.close = close_driver,
	.allocate = allocate,
	.release = release,
	.upload = upload,
	.download = download,
};
