/* The driver for Gaudi devices. A Gaudi belongs to one process at a time. */
#include "device.h"

enum {
	MODULES = 8,
	TO_DEVICE = 0,
	TO_HOST = 1,
};

static struct {
	int (*initialize)(void);
	int (*destroy)(void);
	int (*acquire_device)(uint32_t *device, uint32_t module);
	int (*release_device)(uint32_t device);
	int (*allocate)(uint32_t device, uint64_t len, uint64_t wanted_address, uint32_t flags,
			uint64_t *address);
	int (*release)(uint32_t device, uint64_t address, uint32_t flags);
	int (*map)(uint32_t device, uint64_t len, const void *host);
	int (*unmap)(uint32_t device, const void *host);
	int (*create_stream)(void **stream, uint32_t device, uint32_t flags);
	int (*destroy_stream)(void *stream);
	int (*copy)(void *stream, uint64_t from, uint64_t len, uint64_t to, int direction);
	int (*synchronize)(void *stream);
} synapse;

static const struct device_symbol symbols[] = {
	{"synInitialize", &synapse.initialize},
	{"synDestroy", &synapse.destroy},
	{"synDeviceAcquireByModuleId", &synapse.acquire_device},
	{"synDeviceRelease", &synapse.release_device},
	{"synDeviceMalloc", &synapse.allocate},
	{"synDeviceFree", &synapse.release},
	{"synHostMap", &synapse.map},
	{"synHostUnmap", &synapse.unmap},
	{"synStreamCreateGeneric", &synapse.create_stream},
	{"synStreamDestroy", &synapse.destroy_stream},
	{"synMemCopyAsync", &synapse.copy},
	{"synStreamSynchronize", &synapse.synchronize},
	{0},
};

static bool acquire(struct device *device, int module)
{
	int status = synapse.acquire_device(&device->id, (uint32_t)module);

	return status == 0 ||
	       device_fail("Gaudi module %d is not there, or in use (status %d)", module, status);
}

static bool acquire_any(struct device *device)
{
	for (int module = 0; module < MODULES; module++)
		if (acquire(device, module))
			return true;
	return device_fail("no Gaudi is free, and each process needs its own");
}

static bool load(void)
{
	static const char *const files[] = {"libSynapse.so", "/usr/lib/habanalabs/libSynapse.so",
					    NULL};

	return device_load(files, symbols);
}

static bool open_device(struct device *device, int module)
{
	void *stream;

	if (!load() || !device_check("synInitialize", synapse.initialize()) ||
	    !(module == ANY_DEVICE ? acquire_any(device) : acquire(device, module)))
		return false;
	if (!device_check("synStreamCreateGeneric",
			  synapse.create_stream(&stream, device->id, 0))) {
		synapse.release_device(device->id);
		return false;
	}
	device->context = stream;
	return true;
}

static bool close_device(struct device *device)
{
	void *stream = device->context;

	device->context = NULL;
	return device_check("synStreamDestroy", synapse.destroy_stream(stream)) &&
	       device_check("synDeviceRelease", synapse.release_device(device->id)) &&
	       device_check("synDestroy", synapse.destroy());
}

static void *allocate(const struct device *device, size_t len)
{
	uint64_t address;

	if (!device_check("synDeviceMalloc", synapse.allocate(device->id, len, 0, 0, &address)))
		return NULL;
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static bool release(const struct device *device, void *memory)
{
	return device_check("synDeviceFree", synapse.release(device->id, (uintptr_t)memory, 0));
}

static bool synchronize(const struct device *device)
{
	return device_check("synStreamSynchronize", synapse.synchronize(device->context));
}

/* The host buffer must stay mapped until the copy has ended, so every copy is synchronous. */
static bool copy(const struct device *device, void *to, const void *from, size_t len, int direction)
{
	const void *host = direction == TO_DEVICE ? from : to;

	if (!device_check("synHostMap", synapse.map(device->id, len, host)))
		return false;
	int status = synapse.copy(device->context, (uintptr_t)from, len, (uintptr_t)to, direction);
	bool copied = device_check("synMemCopyAsync", status) && synchronize(device);
	status = synapse.unmap(device->id, host);
	return copied && device_check("synHostUnmap", status);
}

static bool upload(const struct device *device, void *to, const void *from, size_t len)
{
	return copy(device, to, from, len, TO_DEVICE);
}

static bool download(const struct device *device, void *to, const void *from, size_t len)
{
	return copy(device, to, from, len, TO_HOST);
}

const struct device_driver gaudi_driver = {
	.load = load,
	.open = open_device,
	.close = close_device,
	.allocate = allocate,
	.free = release,
	.upload = upload,
	.download = download,
	.synchronize = synchronize,
};
