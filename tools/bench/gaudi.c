/* Memory of a Gaudi device, which belongs to one process at a time. */
#include "driver.h"

enum {
	MODULES = 8,
	TO_DEVICE = 0,
	TO_HOST = 1,
};

static struct {
	int (*initialize)(void);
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

static const struct symbol symbols[] = {
	{"synInitialize", &synapse.initialize},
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
};

static uint32_t device;
static void *stream; /* NULL unless the driver is open. */

static bool acquire(int module)
{
	int status = synapse.acquire_device(&device, (uint32_t)module);

	return status == 0 ||
	       driver_fail("Gaudi module %d is not there, or in use (status %d)", module, status);
}

static bool acquire_any(void)
{
	for (int module = 0; module < MODULES; module++)
		if (acquire(module))
			return true;
	return driver_fail("no Gaudi is free, and each end needs one to itself");
}

static bool create_stream(void)
{
	void *created;

	if (driver_check("synStreamCreateGeneric", synapse.create_stream(&created, device, 0)))
		stream = created;
	else
		synapse.release_device(device);
	return stream != NULL;
}

static bool open_driver(int module)
{
	static const char *const files[] = {"libSynapse.so", "/usr/lib/habanalabs/libSynapse.so",
					    NULL};

	return stream ||
	       (driver_load(files, symbols, COUNT_OF(symbols)) &&
		driver_check("synInitialize", synapse.initialize()) &&
		(module == ANY_DEVICE ? acquire_any() : acquire(module)) && create_stream());
}

static void close_driver(void)
{
	if (!stream)
		return;
	synapse.destroy_stream(stream);
	synapse.release_device(device);
	stream = NULL;
}

static bool allocate(uint64_t len, uint64_t *address)
{
	return driver_check("synDeviceMalloc", synapse.allocate(device, len, 0, 0, address));
}

static void release(uint64_t address)
{
	synapse.release(device, address, 0);
}

static bool copy(const void *host, uint64_t address, size_t len, int direction)
{
	uint64_t from = direction == TO_DEVICE ? (uintptr_t)host : address;
	uint64_t to = direction == TO_DEVICE ? address : (uintptr_t)host;

	if (!driver_check("synHostMap", synapse.map(device, len, host)))
		return false;
	bool copied =
		driver_check("synMemCopyAsync", synapse.copy(stream, from, len, to, direction)) &&
		driver_check("synStreamSynchronize", synapse.synchronize(stream));
	synapse.unmap(device, host);
	return copied;
}

static bool upload(uint64_t to, const void *from, size_t len)
{
	return copy(from, to, len, TO_DEVICE);
}

static bool download(void *to, uint64_t from, size_t len)
{
	return copy(to, from, len, TO_HOST);
}

const struct driver gaudi_driver = {
	.open = open_driver,
	.close = close_driver,
	.allocate = allocate,
	.release = release,
	.upload = upload,
	.download = download,
};
