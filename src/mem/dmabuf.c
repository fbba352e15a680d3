/* An application's dmabuf. NICs register its fd. Staging needs an exporter that supports mmap. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/dma-buf.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mem/driver.h"
#include "runtime/error.h"
#include "runtime/forks.h"
#include "runtime/heap.h"

struct dmabuf {
	struct device device;
	int fd;
	uint64_t offset; /* of the region */
	uintptr_t addr;	 /* the address by which segments name the region's first byte */
	uint8_t *mapping;
	size_t lead, mapped; /* the mapped bytes before the region, and in total */
	bool is_writable;
};

static struct dmabuf *dmabuf_of(struct device *device)
{
	return container_of(device, struct dmabuf, device);
}

static void close_dmabuf(struct device *device)
{
	struct dmabuf *dmabuf = dmabuf_of(device);
	if (device->can_copy)
		munmap(dmabuf->mapping, dmabuf->mapped);
	fd_close(dmabuf->fd);
	heap_free(dmabuf);
}

/* Needed if the exporter's mapping is not coherent. With other exporters the ioctl just fails. */
static void sync_mapping(const struct dmabuf *dmabuf, uint64_t flags)
{
	while (ioctl(dmabuf->fd, DMA_BUF_IOCTL_SYNC, &(struct dma_buf_sync){flags}) < 0 &&
	       (errno == EINTR || errno == EAGAIN))
		continue;
}

static int copy(struct device *device, enum direction direction, uintptr_t addr, void *host,
		size_t len)
{
	const struct dmabuf *dmabuf = dmabuf_of(device);
	if (direction == TO_DEVICE && !dmabuf->is_writable)
		return fail(-EACCES, "the dmabuf is read-only");
	uint8_t *at = dmabuf->mapping + dmabuf->lead + (addr - dmabuf->addr);
	uint64_t access = direction == TO_DEVICE ? DMA_BUF_SYNC_WRITE : DMA_BUF_SYNC_READ;
	sync_mapping(dmabuf, DMA_BUF_SYNC_START | access);
	memcpy(direction == TO_DEVICE ? at : host, direction == TO_DEVICE ? host : at, len);
	sync_mapping(dmabuf, DMA_BUF_SYNC_END | access);
	return 0;
}

/* Without this check, the ioctl before a copy would block until the exporter's own work ends. */
static int poll_fences(struct device *device, enum direction direction)
{
	struct pollfd ready = {dmabuf_of(device)->fd, direction == TO_DEVICE ? POLLOUT : POLLIN, 0};
	return poll(&ready, 1, 0) > 0 ? 0 : -EAGAIN;
}

static int describe(struct device *device, struct device_range *range)
{
	const struct dmabuf *dmabuf = dmabuf_of(device);
	range->dmabuf_fd = fcntl(dmabuf->fd, F_DUPFD_CLOEXEC, 0);
	range->dmabuf_offset = dmabuf->offset;
	return range->dmabuf_fd < 0 ? fail_errno("cannot duplicate dmabuf_fd") : 0;
}

static void map(struct dmabuf *dmabuf, size_t len)
{
	dmabuf->lead = dmabuf->offset % (uint64_t)sysconf(_SC_PAGESIZE);
	dmabuf->mapped = dmabuf->lead + len;
	dmabuf->is_writable = (fcntl(dmabuf->fd, F_GETFL) & O_ACCMODE) == O_RDWR;
	dmabuf->mapping =
		mmap(NULL, dmabuf->mapped, PROT_READ | (dmabuf->is_writable ? PROT_WRITE : 0),
		     MAP_SHARED, dmabuf->fd, (off_t)(dmabuf->offset - dmabuf->lead));
	dmabuf->device.can_copy = dmabuf->mapping != MAP_FAILED;
}

static int check_region(const fabrt_region_t *region)
{
	struct stat about;
	if (fstat(region->dmabuf_fd, &about) < 0)
		return fail_errno("dmabuf_fd %d is not usable", region->dmabuf_fd);
	if (about.st_size == 0 || S_ISDIR(about.st_mode))
		return fail(-EINVAL, "fd %d is not a dmabuf", region->dmabuf_fd);
	if (!range_fits(region->dmabuf_offset, region->len, (uint64_t)about.st_size))
		return fail(-ERANGE, "%zu bytes at %" PRIu64 " do not fit in a dmabuf of %" PRIu64,
			    region->len, region->dmabuf_offset, (uint64_t)about.st_size);
	return 0;
}

int dmabuf_claim(const fabrt_region_t *region, struct claim *claim)
{
	static const struct device_ops ops = {
		.close = close_dmabuf, .copy = copy, .poll = poll_fences, .describe = describe};
	int rc = check_region(region);
	if (rc < 0)
		return rc;
	int fd = fd_own(fcntl(region->dmabuf_fd, F_DUPFD_CLOEXEC, 0));
	if (fd < 0)
		return fail_errno("cannot duplicate dmabuf_fd");
	struct dmabuf *dmabuf = heap_alloc(sizeof *dmabuf);
	if (!dmabuf) {
		fd_close(fd);
		return fail(-ENOMEM, "no memory for a dmabuf");
	}
	*dmabuf = (struct dmabuf){
		.device = {.ops = &ops, .kind = FABRT_MEM_DMABUF, .copies_with_cpu = true},
		.fd = fd,
		.offset = region->dmabuf_offset,
		.addr = (uintptr_t)region->addr};
	map(dmabuf, region->len);
	*claim = (struct claim){.device = &dmabuf->device};
	return 0;
}
