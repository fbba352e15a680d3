#include "cuda.h"

#include <dlfcn.h>
#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ADVICE "\nLeave out --cuda to use host memory."

static struct {
	int (*init)(unsigned flags);
	int (*get_device)(int *device, int ordinal);
	int (*retain_context)(void **context, int device);
	int (*release_context)(int device);
	int (*push_context)(void *context);
	int (*pop_context)(void **context);
	int (*allocate)(uint64_t *address, size_t len);
	int (*release)(uint64_t address);
	int (*upload)(uint64_t to, const void *from, size_t len);
	int (*download)(void *to, uint64_t from, size_t len);
	int (*synchronize)(void);
} driver;

static const struct {
	const char *name;
	void *pointer;
} symbols[] = {
	{"cuInit", &driver.init},
	{"cuDeviceGet", &driver.get_device},
	{"cuDevicePrimaryCtxRetain", &driver.retain_context},
	{"cuDevicePrimaryCtxRelease_v2", &driver.release_context},
	{"cuCtxPushCurrent_v2", &driver.push_context},
	{"cuCtxPopCurrent_v2", &driver.pop_context},
	{"cuMemAlloc_v2", &driver.allocate},
	{"cuMemFree_v2", &driver.release},
	{"cuMemcpyHtoD_v2", &driver.upload},
	{"cuMemcpyDtoH_v2", &driver.download},
	{"cuCtxSynchronize", &driver.synchronize},
};

static int device;

static void must(int status, const char *what)
{
	if (status != 0)
		errx(EXIT_FAILURE, "CUDA cannot %s: error %d" ADVICE, what, status);
}

static void load_driver(void)
{
	void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);

	for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
		void *found = library ? dlsym(library, symbols[i].name) : NULL;

		if (!found)
			errx(EXIT_FAILURE, "cannot load the CUDA driver: %s" ADVICE, dlerror());
		memcpy(symbols[i].pointer, &found, sizeof found);
	}
}

void cuda_open(void)
{
	void *context;

	load_driver();
	must(driver.init(0), "start");
	must(driver.get_device(&device, 0), "find a device");
	must(driver.retain_context(&context, device), "make a context");
	must(driver.push_context(context), "enter its context");
}

void cuda_close(void)
{
	void *context;

	must(driver.pop_context(&context), "leave its context");
	must(driver.release_context(device), "release its context");
}

void *cuda_allocate(size_t len)
{
	uint64_t address;

	must(driver.allocate(&address, len), "allocate that many pages");
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

void cuda_free(void *memory)
{
	must(driver.release((uintptr_t)memory), "free memory");
}

void cuda_upload(void *to, const void *from, size_t len)
{
	must(driver.upload((uintptr_t)to, from, len), "copy to the device");
}

void cuda_download(void *to, const void *from, size_t len)
{
	must(driver.download(to, (uintptr_t)from, len), "copy from the device");
}

void cuda_synchronize(void)
{
	must(driver.synchronize(), "finish its copies");
}
