/* Initialisation, and the attributes of the two devices. */
#include <stdio.h>
#include <stdlib.h>

#include "driver.h"

enum {
	USES_HOST_PAGE_TABLES = 100,
	RDMA_SUPPORTED = 116,
	RDMA_FLUSH_OPTIONS = 117,
	RDMA_WRITES_ORDERING = 118,
	DMA_BUF_SUPPORTED = 124,
};

enum {
	FLUSH_CURRENT_CONTEXT = 0,
	FLUSH_TO_OWNER = 100,
	FLUSH_TO_ALL_DEVICES = 200,
};

static bool is_initialized;

int early_error(void)
{
	if (!is_initialized)
		return NOT_INITIALIZED;
	return call_must_fail() ? UNKNOWN : SUCCESS;
}

int early_error_for(int device)
{
	int error = early_error();
	return error || (device >= 0 && device < DEVICES) ? error : INVALID_DEVICE;
}

struct arena *device_memory(int device)
{
	static struct arena arenas[DEVICES] = {{BUS_CUDA, .device = 0}, {BUS_CUDA, .device = 1}};
	return &arenas[device];
}

const void *driver_tag(void)
{
	return &is_initialized;
}

EXPORT int cuInit(unsigned flags)
{
	ENTER();
	REQUIRE(!flags, "the flags are %#x, not 0", flags);
	if (call_must_fail())
		return UNKNOWN;
	if (getenv("STANDIN_NO_GPU"))
		return NO_DEVICE;
	is_initialized = true;
	return SUCCESS;
}

EXPORT int cuGetErrorName(int error, const char **name)
{
	static const char *const names[UNKNOWN + 1] = {
		[SUCCESS] = "CUDA_SUCCESS",
		[INVALID_VALUE] = "CUDA_ERROR_INVALID_VALUE",
		[OUT_OF_MEMORY] = "CUDA_ERROR_OUT_OF_MEMORY",
		[NOT_INITIALIZED] = "CUDA_ERROR_NOT_INITIALIZED",
		[NO_DEVICE] = "CUDA_ERROR_NO_DEVICE",
		[INVALID_DEVICE] = "CUDA_ERROR_INVALID_DEVICE",
		[INVALID_CONTEXT] = "CUDA_ERROR_INVALID_CONTEXT",
		[NOT_FOUND] = "CUDA_ERROR_NOT_FOUND",
		[NOT_READY] = "CUDA_ERROR_NOT_READY",
		[ALREADY_REGISTERED] = "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED",
		[LAUNCH_FAILED] = "CUDA_ERROR_LAUNCH_FAILED",
		[NOT_SUPPORTED] = "CUDA_ERROR_NOT_SUPPORTED",
		[UNKNOWN] = "CUDA_ERROR_UNKNOWN",
	};
	*name = error >= 0 && error <= UNKNOWN ? names[error] : NULL;
	return *name ? SUCCESS : INVALID_VALUE;
}

EXPORT int cuDeviceGetCount(int *count)
{
	ENTER();
	int error = early_error();
	if (!error)
		*count = DEVICES;
	return error;
}

EXPORT int cuDeviceGet(int *device, int ordinal)
{
	ENTER();
	int error = early_error_for(ordinal);
	if (!error)
		*device = ordinal;
	return error;
}

static int attribute_value(int attribute)
{
	const struct standin_board *board = standin_board();
	switch (attribute) {
	case USES_HOST_PAGE_TABLES:
		return board->cuda_is_coherent;
	case RDMA_SUPPORTED:
		return !board->cuda_lacks_rdma;
	case RDMA_FLUSH_OPTIONS:
		return board->cuda_lacks_flush ? 2 : 3;
	case RDMA_WRITES_ORDERING:
		return board->cuda_write_ordering;
	case DMA_BUF_SUPPORTED:
		return !board->cuda_lacks_dmabuf;
	default:
		standin_violation("the stand-in does not know device attribute %d", attribute);
	}
}

EXPORT int cuDeviceGetAttribute(int *value, int attribute, int device)
{
	ENTER();
	int error = early_error_for(device);
	if (!error)
		*value = attribute_value(attribute);
	return error;
}

EXPORT int cuDeviceGetPCIBusId(char *text, int len, int device)
{
	ENTER();
	REQUIRE(len >= (int)sizeof STANDIN_CUDA_0_PCI, "a PCI id does not fit in %d bytes", len);
	int error = early_error_for(device);
	if (!error)
		snprintf(text, (size_t)len, "%s", device ? STANDIN_CUDA_1_PCI : STANDIN_CUDA_0_PCI);
	return error;
}

EXPORT int cuFlushGPUDirectRDMAWrites(int target, int scope)
{
	ENTER();
	const struct context *context = context_current();
	REQUIRE(target == FLUSH_CURRENT_CONTEXT, "%d is no target", target);
	REQUIRE(scope == FLUSH_TO_OWNER || scope == FLUSH_TO_ALL_DEVICES, "%d is no scope", scope);
	int error = standin_board()->cuda_lacks_flush ? NOT_SUPPORTED : early_error();
	if (error)
		return error;
	if (!standin_board()->cuda_is_coherent)
		bus_land_writes(device_memory(context->device));
	standin_board()->flushes++;
	return SUCCESS;
}
