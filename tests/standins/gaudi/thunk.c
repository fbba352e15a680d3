/* libhl-thunk.so */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "core/card.h"
#include "core/exports.h"

static void require_card(int fd)
{
	REQUIRE(gaudi_card()->is_acquired && fd == gaudi_card()->fd, "fd %d is not the device's",
		fd);
}

static int export_range(uint64_t address, uint64_t size, uint32_t flags)
{
	const struct block *block = block_paging(address, size);
	REQUIRE(flags == (O_RDWR | O_CLOEXEC), "the flags are %#x, not O_RDWR | O_CLOEXEC", flags);
	REQUIRE(is_page_aligned(address), "the start is not page aligned");
	REQUIRE(size > 0 && is_page_aligned(size), "the size is no whole number of pages");
	REQUIRE(block && block->arena == &gaudi_card()->hbm, "the range is not allocated HBM");
	return call_must_fail() ? -ENOMEM : export_new(address, size);
}

EXPORT int hlthunk_device_mapped_memory_export_dmabuf_fd(int fd, uint64_t addr, uint64_t size,
							 uint64_t offset, uint32_t flags)
{
	ENTER();
	require_card(fd);
	REQUIRE(!standin_board()->gaudi_is_first_generation, "this export needs Gaudi2 or later");
	REQUIRE(addr == gaudi_card()->hbm.base, "addr is not the start of the driver's mapping");
	return export_range(addr + offset, size, flags);
}

EXPORT int hlthunk_device_memory_export_dmabuf_fd(int fd, uint64_t addr, uint64_t size,
						  uint32_t flags)
{
	ENTER();
	require_card(fd);
	REQUIRE(standin_board()->gaudi_is_first_generation, "this export is the first Gaudi's");
	return export_range(addr, size, flags);
}

EXPORT int hlthunk_get_pci_bus_id_from_fd(int fd, char *id, int len)
{
	ENTER();
	require_card(fd);
	REQUIRE(len >= (int)sizeof STANDIN_GAUDI_PCI, "a PCI id does not fit in %d bytes", len);
	if (call_must_fail())
		return -EIO;
	snprintf(id, (size_t)len, STANDIN_GAUDI_PCI);
	return 0;
}
