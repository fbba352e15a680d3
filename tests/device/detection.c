/* Which driver is asked about an address, and what happens when there is none. */
#include <dlfcn.h>

#include "rig/pairings.h"

#define CUDA_LIBRARY "libcuda.so.1"
#define GAUDI_LIBRARY "libSynapse.so"

static int register_as(void *addr, size_t len, uint32_t kind)
{
	fabrt_region_t region = {.addr = addr, .len = len, .kind = kind};
	fabrt_mem_t mem;

	return fabrt_register(pair.rt, &region, &mem);
}

static int register_host_as(uint32_t kind)
{
	return register_as(buffer_new(SMALL), SMALL, kind);
}

static bool is_loaded(const char *library)
{
	return dlopen(library, RTLD_NOW | RTLD_NOLOAD) != NULL;
}

/* Only a device's memory cannot be a message's data. */
static bool is_taken_for_a_device(const void *addr)
{
	return fabrt_send(pair.rt, pair.peer, METHOD_ECHO, addr, 1, NULL) == -EINVAL;
}

Scenario(detection, asks_only_drivers_that_are_loaded_however_late)
{
	const struct mr *mr;

	sides_open();
	mr = mr_new(LOCAL, HOST, SMALL);
	cr_assert(!is_taken_for_a_device(mr->pool.addr));
	cr_assert(!is_loaded(CUDA_LIBRARY) && !is_loaded(GAUDI_LIBRARY));

	cr_assert(is_taken_for_a_device(mr_new(LOCAL, CUDA, SMALL)->pool.addr));
	cr_assert(!is_loaded(GAUDI_LIBRARY));
	cr_assert(is_taken_for_a_device(mr_new(LOCAL, GAUDI, SMALL)->pool.addr));
	cr_assert(!is_taken_for_a_device(mr_new(LOCAL, HOST, SMALL)->pool.addr));
	cr_assert(!is_taken_for_a_device(mr_new(LOCAL, CUDA_PINNED_HOST, SMALL)->pool.addr));
}

Scenario(detection, loses_no_host_memory_to_drivers_that_are_loaded_but_unused)
{
	side_open(NULL);
	cr_assert(dlopen(CUDA_LIBRARY, RTLD_NOW) && dlopen(GAUDI_LIBRARY, RTLD_NOW));
	assert_ok(register_host_as(FABRT_MEM_AUTO));
	assert_at_least(boards[LOCAL]->calls, 1);
	assert_equal(standin_count_left(), 0);
}

Scenario(detection, loads_the_driver_that_the_setting_names)
{
	side_open("mem_kind=cuda");
	assert_ok(register_host_as(FABRT_MEM_AUTO));
	cr_assert(is_loaded(CUDA_LIBRARY) && !is_loaded(GAUDI_LIBRARY));
}

Scenario(detection, is_not_needed_for_a_region_that_says_it_is_host_memory)
{
	side_open("mem_kind=cuda");
	local_pool(CUDA, SMALL);
	assert_ok(register_host_as(FABRT_MEM_HOST));
	assert_equal(boards[LOCAL]->calls, 0);
}

Scenario(detection, refuses_a_region_that_is_not_what_it_says)
{
	const struct pool *cuda, *gaudi;

	side_open(NULL);
	assert_status(register_host_as(FABRT_MEM_CUDA), -EINVAL);
	cr_assert(is_loaded(CUDA_LIBRARY));
	assert_status(register_host_as(FABRT_MEM_GAUDI), -ENODEV);

	cuda = local_pool(CUDA, MIB);
	gaudi = local_pool(GAUDI, MIB);
	assert_status(register_host_as(FABRT_MEM_GAUDI), -EINVAL);
	assert_status(register_as(gaudi->addr, MIB, FABRT_MEM_CUDA), -EINVAL);
	assert_status(register_as(cuda->addr, MIB, FABRT_MEM_GAUDI), -EINVAL);
	assert_status(register_as(cuda->addr, 2 * MIB, FABRT_MEM_AUTO), -EFAULT);
	assert_ok(register_as(cuda->addr + 1, MIB - 1, FABRT_MEM_CUDA));
	assert_ok(register_as(gaudi->addr + 1, MIB - 1, FABRT_MEM_GAUDI));
}

static void assert_driver_is_missed(const char *library, uint32_t kind, const char *settings)
{
	if (dlopen(library, RTLD_NOW))
		cr_skip_test("%s is installed", library);
	side_open(NULL);
	assert_status(register_host_as(kind), -ENODEV);
	cr_assert_not_null(strstr(fabrt_error(), library), "%s", fabrt_error());
	assert_ok(register_host_as(FABRT_MEM_AUTO));

	pair.rt = runtime_open(settings);
	assert_status(register_host_as(FABRT_MEM_AUTO), -ENODEV);
	cr_assert_not_null(strstr(fabrt_error(), library), "%s", fabrt_error());
}

/* These two run without the stand-ins on the path. */
Scenario(driverless, cuda_is_missed_by_name)
{
	assert_driver_is_missed(CUDA_LIBRARY, FABRT_MEM_CUDA, "mem_kind=cuda");
}

Scenario(driverless, gaudi_is_missed_by_name)
{
	assert_driver_is_missed(GAUDI_LIBRARY, FABRT_MEM_GAUDI, "mem_kind=gaudi");
}
