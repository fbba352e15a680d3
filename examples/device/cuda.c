/* The driver for CUDA devices. It uses each device's primary context. */
#include "device.h"

static struct {
	int (*init)(unsigned flags);
	int (*name_error)(int status, const char **name);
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

static const struct device_symbol symbols[] = {
	{"cuInit", &cuda.init},
	{"cuGetErrorName", &cuda.name_error},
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
	{0},
};

static bool load(void)
{
	static const char *const files[] = {"libcuda.so.1", NULL};
	const char *name = NULL;

	if (!device_load(files, symbols))
		return false;
	int status = cuda.init(0);
	if (status == 0)
		return true;
	cuda.name_error(status, &name);
	return device_fail("cuInit failed with status %d (%s)", status, name ? name : "unknown");
}

static bool open_device(struct device *device, int ordinal)
{
	int count = 0;
	int id;
	void *context;

	if (ordinal == ANY_DEVICE)
		ordinal = 0;
	if (!load() || !device_check("cuDeviceGetCount", cuda.count_devices(&count)))
		return false;
	if (ordinal >= count)
		return device_fail("there is no CUDA device %d: this host has %d", ordinal, count);
	if (!device_check("cuDeviceGet", cuda.get_device(&id, ordinal)) ||
	    !device_check("cuDevicePrimaryCtxRetain", cuda.retain_context(&context, id)))
		return false;
	*device = (struct device){(uint32_t)id, context};
	return true;
}

static bool close_device(struct device *device)
{
	device->context = NULL;
	return device_check("cuDevicePrimaryCtxRelease", cuda.release_context((int)device->id));
}

/* Makes the device's context current for one call. fabrt needs no current context. */
static bool enter(const struct device *device)
{
	return device_check("cuCtxPushCurrent", cuda.push_context(device->context));
}

/* Undoes enter, and checks the status of the call that was made in between. */
static bool leave(const char *call, int status)
{
	void *context;
	int pop_status = cuda.pop_context(&context);

	return device_check(call, status) && device_check("cuCtxPopCurrent", pop_status);
}

static void *allocate(const struct device *device, size_t len)
{
	uint64_t address;

	if (!enter(device) || !leave("cuMemAlloc", cuda.allocate(&address, len)))
		return NULL;
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static bool release(const struct device *device, void *memory)
{
	return enter(device) && leave("cuMemFree", cuda.release((uintptr_t)memory));
}

static bool upload(const struct device *device, void *to, const void *from, size_t len)
{
	return enter(device) &&
	       leave("cuMemcpyHtoD", cuda.copy_to_device((uintptr_t)to, from, len));
}

static bool download(const struct device *device, void *to, const void *from, size_t len)
{
	return enter(device) && leave("cuMemcpyDtoH", cuda.copy_to_host(to, (uintptr_t)from, len));
}

static bool synchronize(const struct device *device)
{
	return enter(device) && leave("cuCtxSynchronize", cuda.synchronize());
}

const struct device_driver cuda_driver = {
	.load = load,
	.open = open_device,
	.close = close_device,
	.allocate = allocate,
	.free = release,
	.upload = upload,
	.download = download,
	.synchronize = synchronize,
};
