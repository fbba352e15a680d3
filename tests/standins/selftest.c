/* Shows that the stand-ins detect each misuse: it must abort with its own message. */
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/bus.h"
#include "standin.h"

enum {
	LEN = 8192,
	NOT_READY = 600,
};

static struct standin_board board;
static uint64_t context, memory, stream, id;
static uint8_t *pinned;

/* Every parameter of these drivers is an integer or a pointer, and is passed in a register. */
struct arguments {
	uint64_t at[5];
};

#define CALL(library, name, ...) call(library, #name, (struct arguments){{__VA_ARGS__}})
#define CUDA(...) CALL("libcuda.so.1", __VA_ARGS__)
#define SYNAPSE(...) CALL("libSynapse.so", __VA_ARGS__)
#define AT(pointer) ((uintptr_t)(pointer))

static int call(const char *library, const char *name, struct arguments arguments)
{
	int (*function)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t) =
		dlsym(dlopen(library, RTLD_NOW), name);
	const uint64_t *at = arguments.at;
	return function(at[0], at[1], at[2], at[3], at[4]);
}

static void open_cuda(void)
{
	standin_use_board(&board);
	CUDA(cuInit, 0);
	CUDA(cuDevicePrimaryCtxRetain, AT(&context), 0);
	CUDA(cuCtxSetCurrent, context);
	CUDA(cuMemAlloc_v2, AT(&memory), LEN);
	CUDA(cuMemHostAlloc, AT(&pinned), LEN, 0);
	CUDA(cuStreamCreate, AT(&stream), 1);
}

static void close_cuda(void)
{
	CUDA(cuStreamDestroy_v2, stream);
	CUDA(cuMemFreeHost, AT(pinned));
	CUDA(cuDevicePrimaryCtxRelease_v2, 0);
}

static uint8_t first_byte_on_device(void)
{
	uint8_t byte = 0;
	CUDA(cuMemcpyDtoH_v2, AT(&byte), memory, 1);
	return byte;
}

Test(standins, device_addresses_fault, .init = open_cuda, .fini = close_cuda)
{
	const void *address;
	memcpy(&address, &memory, sizeof address);
	cr_assert_eq(access(address, F_OK), -1);
	cr_assert_eq(errno, EFAULT);
}

Test(standins, a_copy_reads_its_source_as_it_ends, .init = open_cuda, .fini = close_cuda)
{
	cr_assert_eq(CUDA(cuMemcpyHtoDAsync_v2, memory, AT(pinned), LEN, stream), 0);
	cr_assert_eq(CUDA(cuStreamQuery, stream), NOT_READY);
	pinned[0] = 7;
	cr_assert_eq(first_byte_on_device(), 0);
	while (CUDA(cuStreamQuery, stream) == NOT_READY)
		continue;
	cr_assert_eq(first_byte_on_device(), 7);
}

Test(standins, a_nics_write_shows_after_a_flush, .init = open_cuda, .fini = close_cuda)
{
	CUDA(cuPointerSetAttribute, AT(&(unsigned){1}), 6, memory);
	bus_write(memory, "\7", 1);
	cr_assert_eq(first_byte_on_device(), 0);
	cr_assert_eq(CUDA(cuFlushGPUDirectRDMAWrites, 0, 100), 0);
	cr_assert_eq(first_byte_on_device(), 7);
}

static void copies_without_a_context(void)
{
	CUDA(cuCtxSetCurrent, 0);
	CUDA(cuMemcpyDtoHAsync_v2, AT(pinned), memory, LEN, stream);
}

static void copies_to_pageable_memory(void)
{
	CUDA(cuMemcpyDtoHAsync_v2, AT(&id), memory, 1, stream);
}

static void copies_past_the_end(void)
{
	CUDA(cuMemcpyDtoHAsync_v2, AT(pinned), memory + 1, LEN, stream);
}

static void frees_under_a_copy(void)
{
	CUDA(cuMemcpyDtoHAsync_v2, AT(pinned), memory, LEN, stream);
	CUDA(cuMemFreeHost, AT(pinned));
}

static void omits_v2(void)
{
	CUDA(cuCtxPushCurrent, context);
}

static void leaves_a_context_pushed(void)
{
	standin_act_as(STANDIN_LIBRARY);
	CUDA(cuCtxPushCurrent_v2, context);
	standin_act_as(STANDIN_APPLICATION);
}

static void waits_in_the_loop(void)
{
	standin_act_as(STANDIN_LOOP);
	CUDA(cuStreamSynchronize, stream);
}

static void exports_part_of_a_page(void)
{
	CUDA(cuMemGetHandleForAddressRange, AT(&id), memory, LEN, 1, 0);
}

static void leaks_an_export(void)
{
	uint64_t page = (uint64_t)getpagesize();
	CUDA(cuMemGetHandleForAddressRange, AT(&id), memory / page * page, page, 1, 0);
	close_cuda();
	standin_check_nothing_left();
}

static void initializes_behind_the_application(void)
{
	standin_act_as(STANDIN_LIBRARY);
	SYNAPSE(synInitialize, 0);
}

static void open_gaudi(void)
{
	SYNAPSE(synInitialize, 0);
	SYNAPSE(synDeviceAcquireByModuleId, AT(&id), 0);
	SYNAPSE(synDeviceMalloc, id, LEN, 0, 0, AT(&memory));
	SYNAPSE(synStreamCreateGeneric, AT(&stream), id, 0);
}

static void puts_the_size_last(void)
{
	open_gaudi();
	SYNAPSE(synMemCopyAsync, stream, AT(pinned), memory, LEN, 0);
}

static void exports_from_its_own_buffer(void)
{
	uint32_t description[18];
	open_gaudi();
	SYNAPSE(synDeviceGetInfoV2, id, AT(description));
	CALL("libhl-thunk.so", hlthunk_device_mapped_memory_export_dmabuf_fd, description[12],
	     memory, LEN, 0, O_RDWR | O_CLOEXEC);
}

static void expect_violation(void (*misuse)(void), const char *line)
{
	char output[512] = "";
	int status, errors = memfd_create("errors", 0);
	pid_t child = fork();
	if (child == 0) {
		dup2(errors, STDERR_FILENO);
		prctl(PR_SET_DUMPABLE, 0);
		open_cuda();
		misuse();
		_exit(0);
	}
	cr_assert_eq(waitpid(child, &status, 0), child);
	cr_assert_geq(pread(errors, output, sizeof output - 1, 0), 0);
	close(errors);
	cr_expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT && strstr(output, line),
		  "no \"%s\", but status %#x: %s", line, status, output);
}

Test(standins, misuse_aborts)
{
	expect_violation(copies_without_a_context, "no context is current");
	expect_violation(copies_to_pageable_memory, "not in one pinned host buffer");
	expect_violation(copies_past_the_end, "run past their allocation");
	expect_violation(frees_under_a_copy, "a copy still uses");
	expect_violation(omits_v2, "use cuCtxPushCurrent_v2");
	expect_violation(leaves_a_context_pushed, "do not balance");
	expect_violation(waits_in_the_loop, "the loop is turning");
	expect_violation(exports_part_of_a_page, "page size");
	expect_violation(standin_check_nothing_left, "streams have leaked");
	expect_violation(leaks_an_export, "exported dmabuf has leaked");
	expect_violation(initializes_behind_the_application, "only the application");
	expect_violation(puts_the_size_last, "the size goes between");
	expect_violation(exports_from_its_own_buffer, "start of the driver's mapping");
}
