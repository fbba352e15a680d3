#include "system/device.h"

#include <string.h>
#include <sys/mman.h>

#include "core/config.h"
#include "core/report.h"
#include "core/rng.h"
#include "mem/devices.h"
#include "runtime/error.h"
#include "runtime/heap.h"

#define MAX_COPY_TIME (500 * MICROSECOND)
/* No fd signals the end of a copy, so the library polls. This exceeds its longest poll interval. */
#define POLL_ALLOWANCE (2 * MILLISECOND)

struct device_copy {
	struct list node;
	uint8_t *to;
	const uint8_t *from;
	size_t len;
};

/* The copies in one direction. They run in order, and as late as possible: in the poll that reports
 * their end. */
struct copy_queue {
	struct list copies;
	uint64_t ends_at;
	struct timer busy; /* keeps the scheduler busy until the library must have polled */
};

struct sim_device {
	struct device device;
	struct descriptor descriptor; /* so that a device that is never closed is an fd leak */
	struct copy_queue queues[DIRECTIONS];
	uint8_t *pinned;
	size_t pinned_size;
};

struct unsynced_write {
	struct list node;
	const struct process *process;
	const uint8_t *bytes;
	size_t len;
};

static bool needs_sync;
static struct list unsynced_writes;

void device_reset(void)
{
	needs_sync = rng_percent(50);
	list_init(&unsynced_writes);
}

static struct sim_device *sim_device_of(struct device *device)
{
	struct sim_device *sim = container_of(device, struct sim_device, device);
	CHECK(sim->descriptor.owner == running, "a device is used after its close");
	return sim;
}

/* ---- Direct access by NICs ---- */

void device_note_nic_write(const struct process *process, const uint8_t *bytes, size_t len)
{
	if (!needs_sync)
		return;
	struct unsynced_write *write = arena_new(sizeof *write);
	*write = (struct unsynced_write){.process = process, .bytes = bytes, .len = len};
	list_append(&unsynced_writes, &write->node);
}

bool device_awaits_sync(const uint8_t *bytes, size_t len)
{
	list_each (node, &unsynced_writes) {
		const struct unsynced_write *write =
			container_of(node, struct unsynced_write, node);
		if (len > 0 && write->bytes < bytes + len && bytes < write->bytes + write->len)
			return true;
	}
	return false;
}

static int sync_writes(struct device *device)
{
	const struct process *owner = sim_device_of(device)->descriptor.owner;
	tally("device", "syncs");
	list_each (node, &unsynced_writes)
		if (container_of(node, struct unsynced_write, node)->process == owner)
			list_remove(node);
	return 0;
}

static int describe(struct device *device, struct device_range *range)
{
	sim_device_of(device);
	range->by_address = true;
	return 0;
}

/* ---- Staging ---- */

static int pin(struct device *device, void *host, size_t size)
{
	struct sim_device *sim = sim_device_of(device);
	if (process_is_denied("memory"))
		return fail(-ENOMEM, "cannot pin the staging buffers");
	sim->pinned = host;
	sim->pinned_size = size;
	return 0;
}

static void unpin(struct device *device, void *host)
{
	struct sim_device *sim = sim_device_of(device);
	CHECK(host == sim->pinned, "memory is unpinned that was not pinned");
	sim->pinned = NULL;
}

static void on_poll_overdue(struct timer *event)
{
	(void)event;
}

static int start_copy(struct device *device, enum direction direction, uintptr_t addr, void *host,
		      size_t len)
{
	struct sim_device *sim = sim_device_of(device);
	uint8_t *address = (uint8_t *)addr; /* NOLINT(performance-no-int-to-ptr) */
	CHECK(is_device_address(address) &&
		      range_fits((uintptr_t)host - (uintptr_t)sim->pinned, len, sim->pinned_size),
	      "a device copy is not between device memory and pinned memory");
	struct device_copy *copy = arena_new(sizeof *copy);
	copy->to = direction == TO_DEVICE ? bytes_behind(address) : host;
	copy->from = direction == TO_DEVICE ? host : bytes_behind(address);
	copy->len = len;
	struct copy_queue *queue = &sim->queues[direction];
	list_append(&queue->copies, &copy->node);
	queue->ends_at = max_u64(queue->ends_at, clock_now() + rng_scaled(MAX_COPY_TIME));
	schedule_work(&queue->busy, queue->ends_at + POLL_ALLOWANCE, on_poll_overdue);
	tally("device", direction == TO_DEVICE ? "staged copies in" : "staged copies out");
	return 0;
}

/* Simulated time stands still inside fabrt_close, so the copies then end at once. */
static int poll_copies(struct device *device, enum direction direction)
{
	struct copy_queue *queue = &sim_device_of(device)->queues[direction];
	if (clock_now() < queue->ends_at && !device->devices->loop->closing)
		return -EAGAIN;
	struct list *node;
	while ((node = list_pop(&queue->copies))) {
		const struct device_copy *copy = container_of(node, struct device_copy, node);
		TRACE("host %u: the device copies %zu bytes", running->host, copy->len);
		CHECK(!memchr(direction == TO_DEVICE ? copy->to : copy->from, POISON, copy->len),
		      "a device copy touches memory that no operation is using");
		memcpy(copy->to, copy->from, copy->len);
	}
	return 0;
}

/* ---- Opening and closing ---- */

static void close_device(struct device *device)
{
	struct sim_device *sim = sim_device_of(device);
	CHECK(list_empty(&sim->queues[TO_DEVICE].copies) &&
		      list_empty(&sim->queues[TO_HOST].copies) && !sim->pinned,
	      "a device is closed during a copy, or with memory pinned");
	descriptor_close(&sim->descriptor);
}

/* The library maps its staging buffers itself. A killed process leaves them for this to unmap. */
static void release_device(struct descriptor *descriptor)
{
	const struct sim_device *sim = container_of(descriptor, struct sim_device, descriptor);
	if (sim->pinned)
		munmap(sim->pinned, sim->pinned_size);
}

static struct device *open_device(void)
{
	static const struct descriptor_type type = {.release = release_device};
	static const struct device_ops ops = {.close = close_device,
					      .pin = pin,
					      .unpin = unpin,
					      .copy = start_copy,
					      .poll = poll_copies,
					      .describe = describe,
					      .sync = sync_writes};
	struct sim_device *sim = arena_new(sizeof *sim);
	sim->device = (struct device){.ops = &ops,
				      .kind = FABRT_MEM_CUDA,
				      .can_copy = true,
				      .needs_sync = needs_sync,
				      .is_persistent = rng_percent(50)};
	for (size_t i = 0; i < COUNT_OF(sim->queues); i++)
		list_init(&sim->queues[i].copies);
	descriptor_open(&sim->descriptor, &type);
	return &sim->device;
}

/* Each runtime has one device. Some regions are out of the reach of NICs, and must be staged. */
static int claim_region(void *library, const struct list *known, const fabrt_region_t *region,
			struct claim *claim)
{
	(void)library;
	if (!is_device_address(region->addr))
		return 0;
	claim->device = list_empty(known) ? open_device() : list_first(known, struct device, node);
	claim->why_staged = rng_percent(80) ? NULL : "the seed says so";
	return 0;
}

/* The library asks a driver only if one of the driver's libraries is loaded. libc always is. */
const struct driver cuda_driver = {.name = "simulated",
				   .libraries = (const char *const[]){"libc.so.6", NULL},
				   .claim = claim_region};
const struct driver gaudi_driver = {.name = "absent", .libraries = (const char *const[]){NULL}};
