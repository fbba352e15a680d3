/* The part of the CUDA driver API that fabrt uses, declared here so that the build needs no SDK.
 * tests/device checks these declarations against cuda.h. */
#ifndef FABRT_MEM_CUDA_API_H
#define FABRT_MEM_CUDA_API_H

#include <stddef.h>

/* CUDA's enums have the size of an int. A test may substitute the SDK's types. */
#ifndef CUDA_ENUM
#define CUDA_ENUM(name) int
#endif

typedef unsigned long long cuda_pointer;
typedef struct CUctx_st *cuda_context;
typedef struct CUstream_st *cuda_stream;

enum {
	CUDA_OK = 0,
	CUDA_INVALID_VALUE = 1,
	CUDA_OUT_OF_MEMORY = 2,
	CUDA_NOT_READY = 600,
	CUDA_NOT_SUPPORTED = 801,
	CUDA_CAPTURE_UNSUPPORTED = 900,

	CUDA_POINTER_CONTEXT = 1,
	CUDA_POINTER_MEMORY_TYPE = 2,
	CUDA_POINTER_SYNC_MEMOPS = 6,
	CUDA_POINTER_IS_MANAGED = 8,
	CUDA_POINTER_DEVICE_ORDINAL = 9,
	CUDA_MEMORY_DEVICE = 2,

	CUDA_DEVICE_USES_HOST_PAGE_TABLES = 100,
	CUDA_DEVICE_RDMA_SUPPORTED = 116,
	CUDA_DEVICE_RDMA_FLUSH_OPTIONS = 117,
	CUDA_DEVICE_RDMA_WRITES_ORDERING = 118,
	CUDA_DEVICE_DMABUF_SUPPORTED = 124,
	CUDA_FLUSH_OPTION_HOST = 1,
	CUDA_FLUSH_TARGET_CURRENT = 0,
	CUDA_SCOPE_OWNER = 100, /* a scope for flushes and for write ordering */

	CUDA_CONTEXT_SYNC_MEMOPS = 0x80,
	CUDA_HANDLE_DMABUF = 1,
	CUDA_RANGE_PCIE = 1,
	CUDA_HOST_PORTABLE = 1,
	CUDA_STREAM_NON_BLOCKING = 1,
	CUDA_CAPTURE_RELAXED = 2,
};

/* X(name, is optional, parameters). A name without its _v2 suffix is an obsolete function. */
#define CUDA_FUNCTIONS(X)                                                                          \
	X(cuInit, false, (unsigned))                                                               \
	X(cuGetErrorName, true, (CUDA_ENUM(CUresult), const char **))                              \
	X(cuDeviceGetCount, false, (int *))                                                        \
	X(cuDeviceGet, false, (int *, int))                                                        \
	X(cuDeviceGetAttribute, false, (int *, CUDA_ENUM(CUdevice_attribute), int))                \
	X(cuDeviceGetPCIBusId, false, (char *, int, int))                                          \
	X(cuDevicePrimaryCtxGetState, true, (int, unsigned *, int *))                              \
	X(cuDevicePrimaryCtxRetain, false, (cuda_context *, int))                                  \
	X(cuDevicePrimaryCtxRelease_v2, false, (int))                                              \
	X(cuCtxPushCurrent_v2, false, (cuda_context))                                              \
	X(cuCtxPopCurrent_v2, false, (cuda_context *))                                             \
	X(cuCtxGetFlags, true, (unsigned *))                                                       \
	X(cuCtxSetFlags, true, (unsigned))                                                         \
	X(cuPointerGetAttributes, false,                                                           \
	  (unsigned, CUDA_ENUM(CUpointer_attribute) *, void **, cuda_pointer))                     \
	X(cuPointerSetAttribute, false,                                                            \
	  (const void *, CUDA_ENUM(CUpointer_attribute), cuda_pointer))                            \
	X(cuMemGetAddressRange_v2, false, (cuda_pointer *, size_t *, cuda_pointer))                \
	X(cuMemGetHandleForAddressRange, true,                                                     \
	  (void *, cuda_pointer, size_t, CUDA_ENUM(CUmemRangeHandleType), unsigned long long))     \
	X(cuMemHostRegister_v2, false, (void *, size_t, unsigned))                                 \
	X(cuMemHostUnregister, false, (void *))                                                    \
	X(cuMemcpyHtoDAsync_v2, false, (cuda_pointer, const void *, size_t, cuda_stream))          \
	X(cuMemcpyDtoHAsync_v2, false, (void *, cuda_pointer, size_t, cuda_stream))                \
	X(cuStreamCreate, false, (cuda_stream *, unsigned))                                        \
	X(cuStreamQuery, false, (cuda_stream))                                                     \
	X(cuThreadExchangeStreamCaptureMode, true, (CUDA_ENUM(CUstreamCaptureMode) *))             \
	X(cuStreamDestroy_v2, false, (cuda_stream))                                                \
	X(cuFlushGPUDirectRDMAWrites, true,                                                        \
	  (CUDA_ENUM(CUflushGPUDirectRDMAWritesTarget),                                            \
	   CUDA_ENUM(CUflushGPUDirectRDMAWritesScope)))

struct cuda_api {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): this declares a function pointer */
#define CUDA_POINTER_TO(name, optional, parameters) CUDA_ENUM(CUresult)(*name) parameters;
	CUDA_FUNCTIONS(CUDA_POINTER_TO)
};

#endif
