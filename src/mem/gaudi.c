/* Intel Gaudi, through SynapseAI. A process has one device, which its framework has acquired. This
 * file never initialises SynapseAI, and never acquires or destroys a device. */
#include <fcntl.h>
#include <stdio.h>

#include "mem/driver.h"
#include "rail/survey.h"
#include "runtime/error.h"
#include "runtime/heap.h"

#define PAGE UINT64_C(4096)

enum {
	SYNAPSE_OK = 0,
	SYNAPSE_BUSY = 22,
	SYNAPSE_TO_DEVICE = 0,
	SYNAPSE_TO_HOST = 1,
	FIRST_GENERATION = 2,
};

struct synapse_info {
	uint64_t sram_base, dram_base, sram_size, dram_size;
	uint32_t unused[3];
	uint32_t id, fd, type;
	uint64_t unused_too;
	uint64_t hbm_base; /* 0 in older releases */
	uint64_t newer_fields[23];
};

_Static_assert(offsetof(struct synapse_info, id) == 44 &&
		       offsetof(struct synapse_info, hbm_base) == 64,
	       "this is synDeviceInfoV2");

struct synapse {
	int (*synDeviceGetInfoV2)(uint32_t id, struct synapse_info *info);
	int (*synDeviceGetPCIBusId)(char *text, int size, uint32_t id);
	int (*synHostMap)(uint32_t id, uint64_t size, const void *host);
	int (*synHostUnmap)(uint32_t id, const void *host);
	int (*synStreamCreateGeneric)(void **stream, uint32_t id, uint32_t flags);
	int (*synStreamQuery)(void *stream);
	int (*synStreamDestroy)(void *stream);
	int (*synEventCreate)(void **event, uint32_t id, uint32_t flags);
	int (*synEventRecord)(void *event, void *stream);
	int (*synEventQuery)(void *event);
	int (*synEventDestroy)(void *event);
	int (*synMemCopyAsync)(void *stream, uint64_t from, uint64_t len, uint64_t to,
			       int direction);
};

struct thunk {
	int (*hlthunk_device_mapped_memory_export_dmabuf_fd)(int fd, uint64_t mapping, uint64_t len,
							     uint64_t offset, uint32_t flags);
	int (*hlthunk_device_memory_export_dmabuf_fd)(int fd, uint64_t addr, uint64_t len,
						      uint32_t flags);
};

#define SYMBOL(table, name, optional)                                                              \
	{                                                                                          \
#name, offsetof(struct table, name), optional                                      \
	}

struct gaudi {
	struct device device;
	struct synapse api;
	struct synapse_info info;
	struct copier {
		void *stream, *event;
		bool is_recorded; /* the event follows the stream's last copy */
	} copiers[DIRECTIONS];
};

static struct gaudi *gaudi_of(struct device *device)
{
	return container_of(device, struct gaudi, device);
}

static int check(int result, const char *action)
{
	return result == SYNAPSE_OK
		       ? 0
		       : fail(-EIO, "libSynapse.so cannot %s: error %d", action, result);
}

/* ---- Copies ---- */

static int pin(struct device *device, void *host, size_t size)
{
	const struct gaudi *gaudi = gaudi_of(device);
	return check(gaudi->api.synHostMap(gaudi->info.id, size, host), "map host memory");
}

static void unpin(struct device *device, void *host)
{
	const struct gaudi *gaudi = gaudi_of(device);
	gaudi->api.synHostUnmap(gaudi->info.id, host);
}

static int copy(struct device *device, enum direction direction, uintptr_t addr, void *host,
		size_t len)
{
	struct gaudi *gaudi = gaudi_of(device);
	void *stream = gaudi->copiers[direction].stream;
	uint64_t staged = (uintptr_t)host;
	int result =
		direction == TO_DEVICE
			? gaudi->api.synMemCopyAsync(stream, staged, len, addr, SYNAPSE_TO_DEVICE)
			: gaudi->api.synMemCopyAsync(stream, addr, len, staged, SYNAPSE_TO_HOST);
	gaudi->copiers[direction].is_recorded = false;
	return check(result, "start a copy");
}

/* Polls an event, because synStreamQuery logs an error each time that it says busy, and also waits
 * for other streams on the same hardware queue. If the event cannot be recorded, only the stream
 * can tell when the buffers are free again. */
static int poll_copies(struct device *device, enum direction direction)
{
	struct gaudi *gaudi = gaudi_of(device);
	struct copier *copier = &gaudi->copiers[direction];
	if (!copier->is_recorded)
		copier->is_recorded =
			gaudi->api.synEventRecord(copier->event, copier->stream) == SYNAPSE_OK;
	int result = copier->is_recorded ? gaudi->api.synEventQuery(copier->event)
					 : gaudi->api.synStreamQuery(copier->stream);
	return result == SYNAPSE_BUSY ? -EAGAIN : check(result, "copy");
}

/* ---- NICs ---- */

/* Each generation has its own export. If @info is NULL, the generation is unknown. */
static bool has_export(const struct thunk *thunk, const struct synapse_info *info)
{
	bool for_first = thunk->hlthunk_device_memory_export_dmabuf_fd != NULL;
	bool for_later = thunk->hlthunk_device_mapped_memory_export_dmabuf_fd != NULL;
	if (!info)
		return for_first || for_later;
	return info->type == FIRST_GENERATION ? for_first : for_later;
}

/* Fails unless the library has the export for the device that @info describes. */
static int load_thunk(struct thunk *thunk, const struct synapse_info *info)
{
	static const char *const names[] = {"libhl-thunk.so", "/usr/lib/habanalabs/libhl-thunk.so",
					    NULL};
	static const struct symbol symbols[] = {
		SYMBOL(thunk, hlthunk_device_mapped_memory_export_dmabuf_fd, true),
		SYMBOL(thunk, hlthunk_device_memory_export_dmabuf_fd, true),
	};
	void *library = library_load(names);
	int rc = library ? library_bind(library, symbols, COUNT_OF(symbols), thunk) : -ENODEV;
	if (rc == 0 && !has_export(thunk, info))
		return fail(-ENODEV, "libhl-thunk.so has no function that exports a dmabuf%s",
			    info ? " of this generation of Gaudi" : "");
	return rc;
}

/* From Gaudi 2 on, the export takes the start of the driver's mapping and an offset into it. */
static int export_dmabuf(const struct thunk *thunk, const struct synapse_info *info, uint64_t first,
			 uint64_t len)
{
	uint32_t flags = O_RDWR | O_CLOEXEC;
	if (info->type == FIRST_GENERATION)
		return thunk->hlthunk_device_memory_export_dmabuf_fd((int)info->fd, first, len,
								     flags);
	return thunk->hlthunk_device_mapped_memory_export_dmabuf_fd(
		(int)info->fd, info->hbm_base, len, first - info->hbm_base, flags);
}

/* Leaves by_address false: libfabric would register the collectives library's buffer instead. */
static int describe(struct device *device, struct device_range *range)
{
	const struct gaudi *gaudi = gaudi_of(device);
	struct thunk thunk;
	int rc = load_thunk(&thunk, &gaudi->info);
	if (rc < 0)
		return rc;
	uint64_t addr = (uintptr_t)range->addr, first = addr / PAGE * PAGE;
	uint64_t end = (addr + range->len + PAGE - 1) / PAGE * PAGE;
	int fd = export_dmabuf(&thunk, &gaudi->info, first, end - first);
	if (fd < 0)
		return fail(-EIO, "libhl-thunk.so cannot export a dmabuf: error %d", fd);
	range->device = (int)gaudi->info.id;
	range->dmabuf_fd = fd;
	range->dmabuf_needs_flush = true;
	range->dmabuf_offset = addr - first;
	return 0;
}

/* ---- Opening and closing ---- */

static void close_gaudi(struct device *device)
{
	struct gaudi *gaudi = gaudi_of(device);
	for (enum direction i = 0; i < DIRECTIONS; i++) {
		if (gaudi->copiers[i].event)
			gaudi->api.synEventDestroy(gaudi->copiers[i].event);
		if (gaudi->copiers[i].stream)
			gaudi->api.synStreamDestroy(gaudi->copiers[i].stream);
	}
	heap_free(gaudi);
}

static int open_copier(const struct gaudi *gaudi, struct copier *copier)
{
	void *stream, *event;
	int rc = check(gaudi->api.synStreamCreateGeneric(&stream, gaudi->info.id, 0),
		       "create a stream");
	if (rc < 0)
		return rc;
	rc = check(gaudi->api.synEventCreate(&event, gaudi->info.id, 0), "create an event");
	*copier = (struct copier){.stream = stream, .event = rc == 0 ? event : NULL};
	return rc;
}

/* The device is not persistent: the framework may release it once its memory is deregistered. */
static int open_gaudi(const struct synapse *api, const struct synapse_info *info,
		      struct device **opened)
{
	static const struct device_ops ops = {.close = close_gaudi,
					      .pin = pin,
					      .unpin = unpin,
					      .copy = copy,
					      .poll = poll_copies,
					      .describe = describe};
	struct gaudi *gaudi = heap_alloc_zeroed(sizeof *gaudi);
	if (!gaudi)
		return fail(-ENOMEM, "no memory for a device");
	char pci[32] = "";
	api->synDeviceGetPCIBusId(pci, sizeof pci - 1, info->id);
	gaudi->device = (struct device){
		.ops = &ops, .kind = FABRT_MEM_GAUDI, .pci = pci_parse(pci), .can_copy = true};
	gaudi->api = *api;
	gaudi->info = *info;
	int rc = 0;
	for (enum direction i = 0; i < DIRECTIONS && rc == 0; i++)
		rc = open_copier(gaudi, &gaudi->copiers[i]);
	if (rc < 0)
		close_gaudi(&gaudi->device);
	else
		*opened = &gaudi->device;
	return rc;
}

/* ---- Claiming regions ---- */

static bool holds(const struct synapse_info *info, uint64_t addr, uint64_t len)
{
	return (info->hbm_base && addr >= info->hbm_base &&
		range_fits(addr - info->hbm_base, len, info->dram_size)) ||
	       (addr >= info->dram_base &&
		range_fits(addr - info->dram_base, len, info->dram_size));
}

static bool is_on_gaudi(const struct synapse_info *info, const fabrt_region_t *region)
{
	/* The first generation's addresses are so low that the host may use them too. */
	if (region->kind == FABRT_MEM_AUTO && info->type == FIRST_GENERATION &&
	    host_can_read(region->addr))
		return false;
	return holds(info, (uintptr_t)region->addr, 1);
}

static struct device *find_gaudi(const struct list *known)
{
	list_each (node, known)
		if (container_of(node, struct device, node)->kind == FABRT_MEM_GAUDI)
			return container_of(node, struct device, node);
	return NULL;
}

static const char *why_staged(const struct synapse_info *info)
{
	return info->type != FIRST_GENERATION && !info->hbm_base
		       ? "this SynapseAI does not report the base address for an export"
		       : NULL;
}

static int bind_api(void *library, struct synapse *api)
{
	static const struct symbol symbols[] = {
		SYMBOL(synapse, synDeviceGetInfoV2, false),
		SYMBOL(synapse, synDeviceGetPCIBusId, false),
		SYMBOL(synapse, synHostMap, false),
		SYMBOL(synapse, synHostUnmap, false),
		SYMBOL(synapse, synStreamCreateGeneric, false),
		SYMBOL(synapse, synStreamQuery, false),
		SYMBOL(synapse, synStreamDestroy, false),
		SYMBOL(synapse, synEventCreate, false),
		SYMBOL(synapse, synEventRecord, false),
		SYMBOL(synapse, synEventQuery, false),
		SYMBOL(synapse, synEventDestroy, false),
		SYMBOL(synapse, synMemCopyAsync, false),
	};
	return library_bind(library, symbols, COUNT_OF(symbols), api);
}

static int claim_region(void *library, const struct list *known, const fabrt_region_t *region,
			struct claim *claim)
{
	struct synapse api;
	struct synapse_info info = {0};
	int rc = bind_api(library, &api);
	if (rc < 0)
		return rc;
	if (api.synDeviceGetInfoV2((uint32_t)region->device, &info) != SYNAPSE_OK)
		return region->kind == FABRT_MEM_AUTO
			       ? 0
			       : fail(-ENODEV,
				      "libSynapse.so has no device that this process has acquired");
	if (!is_on_gaudi(&info, region))
		return 0;
	if (!holds(&info, (uintptr_t)region->addr, region->len))
		return fail(-EFAULT, "the %zu bytes at %p reach past the Gaudi's memory",
			    region->len, region->addr);
	claim->why_staged = why_staged(&info);
	claim->device = find_gaudi(known);
	return claim->device ? 0 : open_gaudi(&api, &info, &claim->device);
}

/* ---- The survey ---- */

static int survey_gaudi(void *library, const struct survey *survey)
{
	struct synapse api;
	struct synapse_info info = {0};
	int rc = bind_api(library, &api);
	if (rc < 0)
		return rc;
	char pci[32] = "", why[ERROR_TEXT_SIZE];
	fabrt_finding_t finding = {.kind = FABRT_FOUND_DEVICE, .name = "gaudi"};
	bool is_acquired = api.synDeviceGetInfoV2(0, &info) == SYNAPSE_OK;
	if (is_acquired) {
		api.synDeviceGetPCIBusId(pci, sizeof pci - 1, info.id);
		finding.why_staged = why_staged(&info);
	} else {
		finding.detail = "only libSynapse.so has been found: fabrt has looked for no "
				 "device, because this process has acquired none";
	}
	if (load_thunk(&(struct thunk){0}, is_acquired ? &info : NULL) < 0) {
		snprintf(why, sizeof why, "%s", error_text());
		finding.why_staged = why;
	}
	finding.native = finding.why_staged ? 0 : FABRT_NATIVE_DEVICES;
	if (!finding.why_staged && !is_acquired)
		finding.why_staged =
			"all memory is staged if SynapseAI reports no base address or "
			"libhl-thunk.so has no export for the device's generation, which only a "
			"process that has acquired the device can tell";
	struct pci_text address = pci_format(pci_parse(pci));
	finding.pci = address.text;
	survey_report(survey, finding);
	return 0;
}

const struct driver gaudi_driver = {
	"Gaudi", (const char *const[]){"libSynapse.so", "/usr/lib/habanalabs/libSynapse.so", NULL},
	claim_region, survey_gaudi};
