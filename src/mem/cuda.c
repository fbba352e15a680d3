/* NVIDIA GPUs, through the driver API. There is one device for each context. */
#include <stdio.h>
#include <unistd.h>

#include "mem/cuda_api.h"
#include "mem/driver.h"
#include "rail/survey.h"
#include "runtime/error.h"
#include "runtime/heap.h"

struct gpu {
	struct device device;
	struct cuda_api api;
	int handle;
	cuda_context context;
	bool is_primary; /* the context is the primary one, which this struct retains */
	bool exports;
	bool is_coherent; /* the CPU reaches the GPU by a link other than PCIe, as on Grace */
	const char *why_staged;
	cuda_stream streams[DIRECTIONS];
};

struct pointer_attributes {
	cuda_context context; /* NULL if the memory belongs to no context */
	unsigned type, is_managed;
	int ordinal;
};

static struct gpu *gpu_of(struct device *device)
{
	return container_of(device, struct gpu, device);
}

static int fail_in(const struct cuda_api *api, int status, int result, const char *action)
{
	const char *name = NULL;
	if (api->cuGetErrorName)
		api->cuGetErrorName(result, &name);
	return fail(result == CUDA_OUT_OF_MEMORY ? -ENOMEM : status,
		    "libcuda.so.1 cannot %s: error %d %s", action, result, name ? name : "");
}

static int check(const struct gpu *gpu, int result, const char *action)
{
	return result == CUDA_OK ? 0 : fail_in(&gpu->api, -EIO, result, action);
}

/* The current context is per thread, and any thread may turn the loop, so each call pushes it. */
static int enter(const struct gpu *gpu)
{
	return check(gpu, gpu->api.cuCtxPushCurrent_v2(gpu->context), "enter a context");
}

static int leave(const struct gpu *gpu, int result, const char *action)
{
	cuda_context left;
	gpu->api.cuCtxPopCurrent_v2(&left);
	return check(gpu, result, action);
}

/* ---- Copies ---- */

static int pin(struct device *device, void *host, size_t size)
{
	const struct gpu *gpu = gpu_of(device);
	int rc = enter(gpu);
	return rc < 0 ? rc
		      : leave(gpu, gpu->api.cuMemHostRegister_v2(host, size, CUDA_HOST_PORTABLE),
			      "pin host memory");
}

static void unpin(struct device *device, void *host)
{
	const struct gpu *gpu = gpu_of(device);
	if (enter(gpu) == 0)
		leave(gpu, gpu->api.cuMemHostUnregister(host), "unpin host memory");
}

static int copy(struct device *device, enum direction direction, uintptr_t addr, void *host,
		size_t len)
{
	const struct gpu *gpu = gpu_of(device);
	cuda_stream stream = gpu->streams[direction];
	int rc = enter(gpu);
	if (rc < 0)
		return rc;
	int result = direction == TO_DEVICE
			     ? gpu->api.cuMemcpyHtoDAsync_v2(addr, host, len, stream)
			     : gpu->api.cuMemcpyDtoHAsync_v2(host, addr, len, stream);
	return leave(gpu, result, "start a copy");
}

static void exchange_capture_mode(const struct gpu *gpu, int *mode)
{
	if (gpu->api.cuThreadExchangeStreamCaptureMode)
		gpu->api.cuThreadExchangeStreamCaptureMode(mode);
}

/* Pushes no context: the query needs none, and a failed push would look like the end of the copies.
 * Without relaxed capture mode, the query would invalidate a graph that another thread is
 * capturing. */
static int poll_copies(struct device *device, enum direction direction)
{
	const struct gpu *gpu = gpu_of(device);
	int mode = CUDA_CAPTURE_RELAXED;
	exchange_capture_mode(gpu, &mode);
	int result = gpu->api.cuStreamQuery(gpu->streams[direction]);
	exchange_capture_mode(gpu, &mode);
	bool is_unknown = result == CUDA_NOT_READY || result == CUDA_CAPTURE_UNSUPPORTED;
	return is_unknown ? -EAGAIN : check(gpu, result, "copy");
}

/* ---- NICs ---- */

/* Without SYNC_MEMOPS, the application's synchronous copies may return before a NIC can see their
 * data. The pointer attribute does not work on memory from cuMemMap, which needs the context
 * flag. */
static int synchronise_copies(const struct cuda_api *api, cuda_pointer addr)
{
	unsigned flags = 1;
	int result = api->cuPointerSetAttribute(&flags, CUDA_POINTER_SYNC_MEMOPS, addr);
	if (result == CUDA_OK || !api->cuCtxGetFlags || !api->cuCtxSetFlags)
		return result;
	result = api->cuCtxGetFlags(&flags);
	return result == CUDA_OK ? api->cuCtxSetFlags(flags | CUDA_CONTEXT_SYNC_MEMOPS) : result;
}

/* Exports the range and all of its first mapping, at @base, rounded out to host pages.
 *
 * A coherent GPU reports that it orders a NIC's writes, and its flush does nothing. But writes
 * through PCIe are not ordered with the CPU's accesses. */
static void export_dmabuf(const struct gpu *gpu, struct device_range *range, cuda_pointer base,
			  size_t size)
{
	const struct cuda_api *api = &gpu->api;
	cuda_pointer addr = (uintptr_t)range->addr;
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), first = base / page * page;
	uint64_t end = (max_u64(base + size, addr + range->len) + page - 1) / page * page;
	int fd = -1;
	int result = api->cuMemGetHandleForAddressRange(&fd, first, end - first, CUDA_HANDLE_DMABUF,
							CUDA_RANGE_PCIE);
	range->dmabuf_needs_flush = result == CUDA_OK && gpu->is_coherent;
	if (result == CUDA_INVALID_VALUE || result == CUDA_NOT_SUPPORTED)
		result = api->cuMemGetHandleForAddressRange(&fd, first, end - first,
							    CUDA_HANDLE_DMABUF, 0);
	range->dmabuf_fd = result == CUDA_OK ? fd : -1;
	range->dmabuf_offset = addr - first;
}

static int enter_device(struct device *device)
{
	return enter(gpu_of(device));
}

static void leave_device(struct device *device)
{
	leave(gpu_of(device), CUDA_OK, "");
}

static int describe(struct device *device, struct device_range *range)
{
	const struct gpu *gpu = gpu_of(device);
	cuda_pointer addr = (uintptr_t)range->addr, base = 0;
	size_t size = 0;
	int result = synchronise_copies(&gpu->api, addr);
	if (result == CUDA_OK)
		result = gpu->api.cuMemGetAddressRange_v2(&base, &size, addr);
	if (result != CUDA_OK)
		return check(gpu, result, "prepare memory for a NIC");
	range->device = gpu->handle;
	range->by_address = true;
	range->spans_mappings = !range_fits(addr - base, range->len, size);
	if (gpu->exports)
		export_dmabuf(gpu, range, base, size);
	return 0;
}

static int sync_writes(struct device *device)
{
	const struct gpu *gpu = gpu_of(device);
	int rc = enter(gpu);
	if (rc < 0)
		return rc;
	return leave(
		gpu,
		gpu->api.cuFlushGPUDirectRDMAWrites(CUDA_FLUSH_TARGET_CURRENT, CUDA_SCOPE_OWNER),
		"sync a NIC's writes");
}

/* ---- Opening and closing ---- */

static void close_gpu(struct device *device)
{
	struct gpu *gpu = gpu_of(device);
	if (gpu->streams[0] && enter(gpu) == 0) {
		for (enum direction i = 0; i < DIRECTIONS && gpu->streams[i]; i++)
			gpu->api.cuStreamDestroy_v2(gpu->streams[i]);
		leave(gpu, CUDA_OK, "");
	}
	if (gpu->is_primary)
		gpu->api.cuDevicePrimaryCtxRelease_v2(gpu->handle);
	heap_free(gpu);
}

static int attribute(const struct gpu *gpu, int which)
{
	int value = 0;
	return gpu->api.cuDeviceGetAttribute(&value, which, gpu->handle) == CUDA_OK ? value : 0;
}

static void learn_caps(struct gpu *gpu)
{
	char pci[32] = "";
	gpu->api.cuDeviceGetPCIBusId(pci, sizeof pci - 1, gpu->handle);
	gpu->device.pci = pci_parse(pci);
	bool is_ordered = attribute(gpu, CUDA_DEVICE_RDMA_WRITES_ORDERING) >= CUDA_SCOPE_OWNER;
	bool can_sync = gpu->api.cuFlushGPUDirectRDMAWrites &&
			attribute(gpu, CUDA_DEVICE_RDMA_FLUSH_OPTIONS) & CUDA_FLUSH_OPTION_HOST;
	if (!attribute(gpu, CUDA_DEVICE_RDMA_SUPPORTED))
		gpu->why_staged = "the GPU does not support GPUDirect RDMA";
	else if (!is_ordered && !can_sync)
		gpu->why_staged = "the GPU neither orders nor flushes a NIC's writes";
	gpu->device.needs_sync = !gpu->why_staged && !is_ordered;
	gpu->is_coherent = attribute(gpu, CUDA_DEVICE_USES_HOST_PAGE_TABLES);
	gpu->exports = gpu->api.cuMemGetHandleForAddressRange &&
		       attribute(gpu, CUDA_DEVICE_DMABUF_SUPPORTED);
}

/* Only the primary context can be retained. But retaining an inactive one creates it, which costs
 * much memory in an application that has its own context. */
static int choose_context(struct gpu *gpu, cuda_context own)
{
	unsigned flags;
	int is_active = 1;
	if (own && gpu->api.cuDevicePrimaryCtxGetState)
		gpu->api.cuDevicePrimaryCtxGetState(gpu->handle, &flags, &is_active);
	gpu->context = own;
	if (!is_active)
		return CUDA_OK;
	cuda_context primary;
	int result = gpu->api.cuDevicePrimaryCtxRetain(&primary, gpu->handle);
	if (result != CUDA_OK)
		return result;
	gpu->is_primary = gpu->device.is_persistent = !own || own == primary;
	if (gpu->is_primary)
		gpu->context = primary;
	else
		gpu->api.cuDevicePrimaryCtxRelease_v2(gpu->handle);
	return CUDA_OK;
}

/* Non-blocking streams, so that copies and the application's kernels do not wait for each other. */
static int open_streams(struct gpu *gpu)
{
	int rc = enter(gpu), result = CUDA_OK;
	if (rc < 0)
		return rc;
	for (enum direction i = 0; i < DIRECTIONS && result == CUDA_OK; i++) {
		cuda_stream stream;
		result = gpu->api.cuStreamCreate(&stream, CUDA_STREAM_NON_BLOCKING);
		gpu->streams[i] = result == CUDA_OK ? stream : NULL;
	}
	return leave(gpu, result, "create a stream");
}

static int open_gpu(const struct cuda_api *api, int handle, cuda_context context,
		    struct gpu **opened)
{
	static const struct device_ops ops = {.close = close_gpu,
					      .pin = pin,
					      .unpin = unpin,
					      .copy = copy,
					      .poll = poll_copies,
					      .enter = enter_device,
					      .leave = leave_device,
					      .describe = describe,
					      .sync = sync_writes};
	struct gpu *gpu = heap_alloc_zeroed(sizeof *gpu);
	if (!gpu)
		return fail(-ENOMEM, "no memory for a device");
	gpu->device = (struct device){.ops = &ops, .kind = FABRT_MEM_CUDA, .can_copy = true};
	gpu->api = *api;
	gpu->handle = handle;
	learn_caps(gpu);
	int rc = check(gpu, choose_context(gpu, context), "retain a context");
	if (rc == 0)
		rc = open_streams(gpu);
	if (rc < 0)
		close_gpu(&gpu->device);
	else
		*opened = gpu;
	return rc;
}

/* ---- Claiming regions ---- */

/* Returns false for other memory, and before the driver has been initialised. */
static bool is_on_gpu(const struct cuda_api *api, uintptr_t addr,
		      struct pointer_attributes *attributes)
{
	int which[] = {CUDA_POINTER_CONTEXT, CUDA_POINTER_MEMORY_TYPE, CUDA_POINTER_IS_MANAGED,
		       CUDA_POINTER_DEVICE_ORDINAL};
	void *answers[] = {&attributes->context, &attributes->type, &attributes->is_managed,
			   &attributes->ordinal};
	*attributes = (struct pointer_attributes){0};
	return api->cuPointerGetAttributes(COUNT_OF(which), which, answers, addr) == CUDA_OK &&
	       (attributes->type == CUDA_MEMORY_DEVICE || attributes->is_managed);
}

static struct gpu *find_gpu(const struct list *known, int handle, cuda_context context)
{
	list_each (node, known) {
		struct device *device = container_of(node, struct device, node);
		struct gpu *gpu = gpu_of(device);
		if (device->kind == FABRT_MEM_CUDA && gpu->handle == handle &&
		    (context ? gpu->context == context : gpu->is_primary))
			return gpu;
	}
	return NULL;
}

static int claim_on_gpu(const struct cuda_api *api, const struct list *known,
			const struct pointer_attributes *attributes, struct claim *claim)
{
	int handle;
	int result = api->cuDeviceGet(&handle, attributes->ordinal);
	if (result != CUDA_OK)
		return fail_in(api, -ENODEV, result, "find the memory's device");
	struct gpu *gpu = find_gpu(known, handle, attributes->context);
	int rc = gpu ? 0 : open_gpu(api, handle, attributes->context, &gpu);
	if (gpu)
		*claim = (struct claim){&gpu->device, gpu->why_staged};
	if (attributes->is_managed)
		claim->why_staged = "managed memory can migrate while a NIC accesses it";
	return rc;
}

static int bind_api(void *library, struct cuda_api *api)
{
#define SYMBOL(name, optional, parameters) {#name, offsetof(struct cuda_api, name), optional},
	static const struct symbol symbols[] = {CUDA_FUNCTIONS(SYMBOL)};
	return library_bind(library, symbols, COUNT_OF(symbols), api);
}

static int claim_region(void *library, const struct list *known, const fabrt_region_t *region,
			struct claim *claim)
{
	struct cuda_api api;
	int rc = bind_api(library, &api);
	if (rc < 0)
		return rc;
	/* Initialise CUDA only for a region that asks for it. cuInit takes a second, and makes CUDA
	 * unusable in forked children. */
	int result = region->kind == FABRT_MEM_CUDA ? api.cuInit(0) : CUDA_OK;
	if (result != CUDA_OK)
		return fail_in(&api, -ENODEV, result, "start");
	struct pointer_attributes first, last;
	if (!is_on_gpu(&api, (uintptr_t)region->addr, &first))
		return 0;
	if (!is_on_gpu(&api, (uintptr_t)region->addr + region->len - 1, &last) ||
	    last.ordinal != first.ordinal || last.is_managed != first.is_managed)
		return fail(-EFAULT, "the %zu bytes at %p reach past their CUDA allocation",
			    region->len, region->addr);
	return claim_on_gpu(&api, known, &first, claim);
}

/* ---- The survey ---- */

static void report_gpu(const struct survey *survey, const struct gpu *gpu, int ordinal)
{
	char name[32];
	snprintf(name, sizeof name, "cuda:%d", ordinal);
	const char *exceptions = gpu->exports
					 ? "managed memory is staged"
					 : "the driver exports no dmabuf, so all memory is staged "
					   "unless the NIC can use the peer memory module";
	survey_report(
		survey,
		(fabrt_finding_t){.kind = FABRT_FOUND_DEVICE,
				  .name = name,
				  .pci = pci_format(gpu->device.pci).text,
				  .native = gpu->why_staged ? 0 : FABRT_NATIVE_DEVICES,
				  .why_staged = gpu->why_staged ? gpu->why_staged : exceptions});
}

static int survey_gpus(void *library, const struct survey *survey)
{
	struct cuda_api api;
	int rc = bind_api(library, &api), count = 0;
	if (rc < 0)
		return rc;
	int result = api.cuDeviceGetCount(&count);
	for (int i = 0; i < count && result == CUDA_OK; i++) {
		struct gpu gpu = {.api = api};
		result = api.cuDeviceGet(&gpu.handle, i);
		if (result != CUDA_OK)
			break;
		learn_caps(&gpu);
		report_gpu(survey, &gpu, i);
	}
	return result == CUDA_OK ? 0 : fail_in(&api, -ENODEV, result, "list its devices");
}

const struct driver cuda_driver = {"CUDA", (const char *const[]){"libcuda.so.1", NULL},
				   claim_region, survey_gpus};
