#include "mem/devices.h"

#include <sys/mman.h>
#include <unistd.h>

#include "mem/flushes.h"
#include "mem/staging.h"
#include "runtime/error.h"

static const struct {
	const struct driver *driver;
	uint32_t kind;
	uint64_t setting;
} drivers[DRIVERS] = {
	{&cuda_driver, FABRT_MEM_CUDA, MEM_KIND_CUDA},
	{&gaudi_driver, FABRT_MEM_GAUDI, MEM_KIND_GAUDI},
};

void devices_init(struct devices *devices, struct loop *loop)
{
	*devices = (struct devices){.loop = loop};
	list_init(&devices->all);
}

static void close_device(struct device *device)
{
	task_cancel(&device->close_task);
	list_remove(&device->node);
	staging_close(device->staging);
	device->ops->close(device);
}

void devices_close(struct devices *devices)
{
	list_each (node, &devices->all)
		close_device(container_of(node, struct device, node));
}

static void close_if_unused(struct task *task)
{
	struct device *device = container_of(task, struct device, close_task);
	if (device->regions == 0)
		close_device(device);
}

/* Closing is deferred, because the caller may be the callback of the device's last copy. */
void device_release(struct device *device)
{
	if (--device->regions == 0 && !device->is_persistent)
		loop_defer(device->devices->loop, &device->close_task);
}

void device_release_now(struct device *device)
{
	if (--device->regions == 0 && !list_linked(&device->close_task.queued) &&
	    !device->is_persistent)
		close_device(device);
}

static int add_device(struct devices *devices, struct device *device)
{
	device->devices = devices;
	list_init(&device->flush_targets);
	task_init(&device->close_task, close_if_unused);
	list_append(&devices->all, &device->node);
	int rc = device->can_copy ? staging_open(devices->loop, device, &device->staging) : 0;
	if (rc < 0)
		close_device(device);
	return rc;
}

/* Returns -EFAULT unless the whole region is mapped, since a peer's write would otherwise crash the
 * process much later. An asynchronous msync makes this check and does nothing else. */
static int host_check(const fabrt_region_t *region)
{
	size_t lead = (uintptr_t)region->addr % (size_t)sysconf(_SC_PAGESIZE);
	if (msync((uint8_t *)region->addr - lead, lead + region->len, MS_ASYNC) == 0 ||
	    errno != ENOMEM)
		return 0;
	return fail(-EFAULT, "not all of the %zu bytes at %p are mapped", region->len,
		    region->addr);
}

/* Only a driver that the process has loaded can own an address. The search costs system calls, so
 * it is repeated only after another library has been loaded. */
static void find_loaded_drivers(struct devices *devices)
{
	uint64_t loaded = libraries_loaded();
	for (size_t i = 0; i < DRIVERS && devices->searched_at != loaded; i++)
		if (!devices->libraries[i])
			devices->libraries[i] = library_find(drivers[i].driver->libraries);
	devices->searched_at = loaded;
}

static int claim_with_driver(struct devices *devices, size_t index, const fabrt_region_t *region,
			     struct claim *claim)
{
	const struct driver *driver = drivers[index].driver;
	if (!devices->libraries[index])
		devices->libraries[index] = library_load(driver->libraries);
	if (!devices->libraries[index])
		return -ENODEV;
	int rc = driver->claim(devices->libraries[index], &devices->all, region, claim);
	if (rc == 0 && !claim->device && region->kind != FABRT_MEM_AUTO)
		return fail(-EINVAL, "%p is not in the memory of a %s device", region->addr,
			    driver->name);
	return rc;
}

static int claim_with_drivers(struct devices *devices, const fabrt_region_t *region,
			      struct claim *claim)
{
	uint64_t setting = devices->loop->settings.mem_kind;
	bool is_auto = region->kind == FABRT_MEM_AUTO;
	for (size_t i = 0; i < DRIVERS; i++)
		if (is_auto ? setting == drivers[i].setting : region->kind == drivers[i].kind)
			return claim_with_driver(devices, i, region, claim);
	if (!is_auto)
		return 0;
	find_loaded_drivers(devices);
	int rc = 0;
	for (size_t i = 0; i < DRIVERS && rc == 0 && !claim->device; i++) {
		rc = devices->libraries[i] ? claim_with_driver(devices, i, region, claim) : 0;
		if (rc == -ENODEV && host_can_read(region->addr))
			rc = 0; /* an unusable driver must not block registering host memory */
	}
	return rc;
}

/* A driver maps its device addresses as PROT_NONE, and may have failed to claim this region. */
static int check_unclaimed(const struct devices *devices, const fabrt_region_t *region)
{
	int rc = host_check(region);
	for (size_t i = 0; i < DRIVERS && rc == 0; i++)
		if (devices->libraries[i] && !host_can_read(region->addr))
			return fail(-EFAULT, "the CPU cannot read %p, and no driver has claimed it",
				    region->addr);
	return rc;
}

int devices_claim(struct devices *devices, const fabrt_region_t *region, struct claim *claim)
{
	*claim = (struct claim){0};
	int rc = region->kind == FABRT_MEM_DMABUF ? dmabuf_claim(region, claim)
						  : claim_with_drivers(devices, region, claim);
	if (rc < 0 || !claim->device)
		return rc < 0 ? rc : check_unclaimed(devices, region);
	if (!claim->device->devices)
		rc = add_device(devices, claim->device);
	if (rc == 0)
		claim->device->regions++;
	return rc;
}

NOINLINE int devices_sync(struct devices *devices)
{
	struct flush flush = {0};
	list_each (node, &devices->all)
		flush_device(&flush, &container_of(node, struct device, node)->flush_targets,
			     &devices->loop->settings);
	flush_finish(&flush);
	int rc = 0;
	list_each (node, &devices->all) {
		struct device *device = container_of(node, struct device, node);
		if (rc == 0 && device->needs_sync && device->regions > 0)
			rc = device->ops->sync(device);
	}
	return rc;
}
