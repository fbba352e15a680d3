#include "pool.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/udmabuf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "standin.h"
#include "vendor.h"

/* Where a pool begins in its dmabuf. */
#define DMABUF_OFFSET ((size_t)1 << 16)
#define DMABUF_NAME "callers-dmabuf"

const char *kind_name(enum kind kind)
{
	static const char *const names[KINDS] = {
		[HOST] = "host",
		[CUDA] = "CUDA",
		[GAUDI] = "Gaudi",
		[DMABUF] = "dmabuf",
		[CUDA_SECOND_DEVICE] = "the second GPU",
		[CUDA_OWN_CONTEXT] = "CUDA in its own context",
		[CUDA_MANAGED] = "managed",
		[CUDA_PINNED_HOST] = "pinned host",
	};

	return names[kind];
}

void vendor_require(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "device test: %s has failed\n", what);
	abort();
}

void *vendor_function(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_NOW);
	void *function = handle ? dlsym(handle, name) : NULL;

	vendor_require(function != NULL, name);
	return function;
}

static uint8_t *map(size_t len, int protection, int flags, int fd, size_t offset)
{
	uint8_t *start = mmap(NULL, len, protection, flags, fd, (off_t)offset);

	vendor_require(start != MAP_FAILED, "mmap");
	return start;
}

static void allocate_host(struct pool *pool)
{
	pool->addr = pool->bytes =
		map(pool->len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void free_host(struct pool *pool)
{
	munmap(pool->bytes, pool->len);
}

/* The RDMA guest has udmabuf. Elsewhere a memfd stands in for a dmabuf. */
static bool has_real_dmabufs(void)
{
	return getenv("IN_RDMA_GUEST") != NULL;
}

/* Returns a dmabuf of the memfd's pages, and closes the memfd. */
static int export_memfd(int memfd, size_t len)
{
	size_t page = (size_t)getpagesize();
	struct udmabuf_create order = {
		.memfd = (uint32_t)memfd,
		.flags = UDMABUF_FLAGS_CLOEXEC,
		.size = (len + page - 1) / page * page,
	};
	int exporter = open("/dev/udmabuf", O_RDWR | O_CLOEXEC);
	int fd;

	vendor_require(ftruncate(memfd, (off_t)order.size) == 0 &&
			       fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK) == 0,
		       "sealing a memfd");
	fd = ioctl(exporter, UDMABUF_CREATE, &order);
	vendor_require(fd >= 0 && ioctl(fd, DMA_BUF_SET_NAME, DMABUF_NAME) == 0, "udmabuf");
	close(exporter);
	close(memfd);
	return fd;
}

/* The pool's address faults when touched. */
static void allocate_dmabuf(struct pool *pool)
{
	pool->fd = memfd_create(DMABUF_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	vendor_require(ftruncate(pool->fd, (off_t)(DMABUF_OFFSET + pool->len)) == 0, "ftruncate");
	if (has_real_dmabufs())
		pool->fd = export_memfd(pool->fd, DMABUF_OFFSET + pool->len);
	pool->bytes = map(pool->len, PROT_READ | PROT_WRITE, MAP_SHARED, pool->fd, DMABUF_OFFSET);
	pool->addr = map(pool->len, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void free_dmabuf(struct pool *pool)
{
	munmap(pool->addr, pool->len);
	munmap(pool->bytes, pool->len);
	/* Any mapping of a memfd that is left now faults. A dmabuf cannot shrink. */
	vendor_require(has_real_dmabufs() || ftruncate(pool->fd, 0) == 0, "ftruncate");
	vendor_require(close(pool->fd) == 0, "closing a dmabuf");
}

void copy_by_cpu(const struct pool *pool, uint64_t address, void *host, size_t len, bool to_pool)
{
	uint8_t *bytes = pool->bytes + (address - (uintptr_t)pool->addr);

	memcpy(to_pool ? bytes : host, to_pool ? host : bytes, len);
}

static const struct vendor *vendor_of(const struct pool *pool)
{
	static const struct vendor host = {allocate_host, free_host, copy_by_cpu};
	static const struct vendor dmabuf = {allocate_dmabuf, free_dmabuf, copy_by_cpu};

	switch (pool->kind) {
	case HOST:
		return &host;
	case DMABUF:
		return &dmabuf;
	case GAUDI:
		return &gaudi_vendor;
	default:
		return &cuda_vendor;
	}
}

struct pool pool_new(enum kind kind, size_t len)
{
	enum standin_role role = standin_act_as(STANDIN_APPLICATION);
	struct pool pool = {kind, .len = len};

	vendor_of(&pool)->allocate(&pool);
	standin_act_as(role);
	return pool;
}

void pool_free(struct pool *pool)
{
	enum standin_role role = standin_act_as(STANDIN_APPLICATION);

	if (pool->addr)
		vendor_of(pool)->free(pool);
	pool->addr = NULL;
	standin_act_as(role);
}

static void copy(const struct pool *pool, size_t offset, void *host, size_t len, bool to_pool)
{
	enum standin_role role = standin_act_as(STANDIN_APPLICATION);

	vendor_require(pool->addr && offset + len <= pool->len, "a test's own access");
	if (len > 0)
		vendor_of(pool)->copy(pool, (uintptr_t)pool->addr + offset, host, len, to_pool);
	standin_act_as(role);
}

void pool_store(const struct pool *pool, size_t offset, const void *from, size_t len)
{
	copy(pool, offset, (void *)from, len, true);
}

void pool_load(const struct pool *pool, size_t offset, void *to, size_t len)
{
	copy(pool, offset, to, len, false);
}

fabrt_region_t pool_region(const struct pool *pool, uint32_t access)
{
	fabrt_region_t region = {.addr = pool->addr, .len = pool->len, .access = access};

	if (pool->kind == DMABUF) {
		region.kind = FABRT_MEM_DMABUF;
		region.dmabuf_fd = pool->fd;
		region.dmabuf_offset = DMABUF_OFFSET;
	}
	return region;
}

void pools_finish(void)
{
	standin_act_as(STANDIN_APPLICATION);
	gaudi_finish();
	standin_check_nothing_left();
}
