/* Allocations, pinned host memory, pointer attributes, and dmabuf exports. */
#include <string.h>
#include <sys/mman.h>

#include "core/exports.h"
#include "driver.h"

enum {
	POINTER_CONTEXT = 1,
	POINTER_MEMORY_TYPE = 2,
	POINTER_SYNC_MEMOPS = 6,
	POINTER_BUFFER_ID = 7,
	POINTER_IS_MANAGED = 8,
	POINTER_DEVICE_ORDINAL = 9,
	POINTER_RANGE_START = 11,
	POINTER_RANGE_SIZE = 12,
};

enum {
	TYPE_HOST = 1,
	TYPE_DEVICE = 2,
	PORTABLE = 1,
	HANDLE_DMA_BUF = 1,
	EXPORT_THROUGH_BAR = 1,
};

struct pointer {
	struct context *context;
	unsigned type, syncs_memops;
	bool is_managed;
	int device;
	uint64_t id, start, size;
};

static struct block *cuda_block_at(uint64_t address)
{
	struct block *block = block_at(address);
	return block && block->arena->kind != BUS_GAUDI ? block : NULL;
}

struct block *current_block(uint64_t address, size_t len)
{
	struct block *block = block_holding(address, len);
	REQUIRE(block->context == context_current(),
		"the pointer's context is not the current one");
	return block;
}

static int allocate_in(struct arena *arena, uint64_t *address, size_t len)
{
	struct context *context = context_current();
	require_application();
	struct block *block = len ? block_new(arena, len) : NULL;
	if (!block)
		return len ? OUT_OF_MEMORY : INVALID_VALUE;
	block->context = context;
	block->context_syncs_memops = &context->syncs_memops;
	block->is_vmm = arena->kind == BUS_CUDA && standin_board()->cuda_allocates_vmm;
	block->mapping_size = block->is_vmm ? standin_board()->cuda_mapping_size : 0;
	*address = block->address;
	return SUCCESS;
}

EXPORT int cuMemAlloc_v2(uint64_t *address, size_t len)
{
	ENTER();
	return allocate_in(device_memory(context_current()->device), address, len);
}

EXPORT int cuMemAllocManaged(uint64_t *address, size_t len, unsigned flags)
{
	static struct arena managed = {.kind = BUS_MANAGED};
	ENTER();
	return flags == 1 || flags == 2 ? allocate_in(&managed, address, len) : INVALID_VALUE;
}

EXPORT int cuMemFree_v2(uint64_t address)
{
	ENTER();
	struct block *block = cuda_block_at(address);
	require_application();
	REQUIRE(block && block->address == address, "no allocation starts there");
	block_free(block);
	return SUCCESS;
}

static int may_pin(size_t len)
{
	context_current();
	require_may_wait();
	return len ? early_error() : INVALID_VALUE;
}

static struct pin *pin_here(void *start, size_t len, unsigned flags)
{
	struct pin *pin = pin_new(driver_tag(), start, len);
	pin->context = context_current();
	pin->is_portable = flags & PORTABLE;
	return pin;
}

static void unpin(struct pin *pin, bool is_drivers_own)
{
	context_current();
	REQUIRE(pin->is_drivers_own == is_drivers_own, "this buffer was pinned the other way");
	pin_free(pin);
}

EXPORT int cuMemHostAlloc(void **made, size_t len, unsigned flags)
{
	ENTER();
	int error = may_pin(len);
	if (error)
		return error;
	void *start = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (start == MAP_FAILED)
		return OUT_OF_MEMORY;
	pin_here(start, len, flags)->is_drivers_own = true;
	*made = start;
	return SUCCESS;
}

EXPORT int cuMemFreeHost(void *start)
{
	ENTER();
	struct pin *pin = pin_starting(driver_tag(), start);
	size_t len = pin->len;
	unpin(pin, true);
	munmap(start, len);
	return SUCCESS;
}

EXPORT int cuMemHostRegister_v2(void *start, size_t len, unsigned flags)
{
	ENTER();
	int error = pin_overlapping(driver_tag(), start, len) ? ALREADY_REGISTERED : may_pin(len);
	if (!error)
		pin_here(start, len, flags);
	return error;
}

EXPORT int cuMemHostUnregister(void *start)
{
	ENTER();
	unpin(pin_starting(driver_tag(), start), false);
	return SUCCESS;
}

static struct pointer describe(uint64_t address)
{
	const struct block *block = cuda_block_at(address);
	const struct pin *pin = pin_overlapping(driver_tag(), pointer_to(address), 1);
	if (pin)
		return (struct pointer){pin->context, TYPE_HOST,
					.device = ((struct context *)pin->context)->device,
					.start = (uintptr_t)pin->start, .size = pin->len};
	if (!block)
		return (struct pointer){0};
	return (struct pointer){
		.context = block->is_vmm ? NULL : block->context,
		.type = TYPE_DEVICE,
		.syncs_memops = block->syncs_memops,
		.is_managed = block->arena->kind == BUS_MANAGED,
		.device = ((struct context *)block->context)->device,
		.id = block->id,
		.start = block->address,
		.size = block->len,
	};
}

#define FIELD(name)                                                                                \
	{                                                                                          \
		offsetof(struct pointer, name), sizeof((struct pointer){0}.name)                   \
	}

static void give_attribute(const struct pointer *pointer, int attribute, void *to)
{
	static const struct {
		size_t offset, size;
	} fields[] = {
		[POINTER_CONTEXT] = {offsetof(struct pointer, context), sizeof(void *)},
		[POINTER_MEMORY_TYPE] = FIELD(type),
		[POINTER_SYNC_MEMOPS] = FIELD(syncs_memops),
		[POINTER_BUFFER_ID] = FIELD(id),
		/* Only one byte is written, so the caller must zero its variable first. */
		[POINTER_IS_MANAGED] = FIELD(is_managed),
		[POINTER_DEVICE_ORDINAL] = FIELD(device),
		[POINTER_RANGE_START] = FIELD(start),
		[POINTER_RANGE_SIZE] = FIELD(size),
	};
	REQUIRE(attribute > 0 && attribute <= POINTER_RANGE_SIZE && fields[attribute].size,
		"the stand-in does not know pointer attribute %d", attribute);
	memcpy(to, (const char *)pointer + fields[attribute].offset, fields[attribute].size);
}

EXPORT int cuPointerGetAttributes(unsigned count, const int *attributes, void **values,
				  uint64_t address)
{
	ENTER();
	struct pointer pointer = describe(address);
	int error = early_error();
	for (unsigned i = 0; !error && i < count; i++)
		give_attribute(&pointer, attributes[i], values[i]);
	return error;
}

EXPORT int cuPointerGetAttribute(void *value, int attribute, uint64_t address)
{
	ENTER();
	struct pointer pointer = describe(address);
	int error = early_error();
	if (error || !pointer.type)
		return error ? error : INVALID_VALUE;
	give_attribute(&pointer, attribute, value);
	return SUCCESS;
}

EXPORT int cuPointerSetAttribute(const void *value, int attribute, uint64_t address)
{
	ENTER();
	struct block *block = cuda_block_at(address);
	REQUIRE(attribute == POINTER_SYNC_MEMOPS, "attribute %d cannot be set", attribute);
	int error = early_error();
	if (error || !block)
		return error ? error : INVALID_VALUE;
	if (block->is_vmm)
		return NOT_SUPPORTED;
	block->syncs_memops = *(const unsigned *)value;
	return SUCCESS;
}

EXPORT int cuMemGetAddressRange_v2(uint64_t *start, size_t *size, uint64_t address)
{
	ENTER();
	context_current();
	int error = cuda_block_at(address) ? early_error() : NOT_FOUND;
	if (error)
		return error;
	struct bus_range mapping = block_mapping(current_block(address, 1), address);
	if (start)
		*start = mapping.address;
	if (size)
		*size = mapping.len;
	return SUCCESS;
}

EXPORT int cuMemGetHandleForAddressRange(void *handle, uint64_t address, size_t size, int type,
					 unsigned long long flags)
{
	ENTER();
	const struct standin_board *board = standin_board();
	struct block *block = block_paging(address, size);
	REQUIRE(type == HANDLE_DMA_BUF && flags <= EXPORT_THROUGH_BAR, "unknown type or flags");
	REQUIRE(size > 0 && is_page_aligned(address) && is_page_aligned(size),
		"the address and size must be multiples of the host's page size");
	REQUIRE(block && block->arena->kind == BUS_CUDA, "the range is not one device allocation");
	current_block(block->address, 1);
	if (board->cuda_lacks_dmabuf || (flags && board->cuda_lacks_bar_export))
		return NOT_SUPPORTED;
	int fd = call_must_fail() ? -1 : export_new(address, size);
	if (fd < 0)
		return UNKNOWN;
	block->export_needs_read = flags && board->cuda_is_coherent;
	memcpy(handle, &fd, sizeof fd);
	return SUCCESS;
}
