#include "runtime/memfd.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "runtime/error.h"
#include "runtime/forks.h"

#define HUGE_PAGE (2 * MIB)

/* The kernel aligns a large shared mapping for huge pages by itself. */
void *memfd_map(int fd, uint64_t offset, size_t len, int protection)
{
	void *memory = mmap(NULL, len, protection, MAP_SHARED, fd, (off_t)offset);
	if (memory == MAP_FAILED)
		return NULL;
	if (len >= HUGE_PAGE)
		madvise(memory, len, MADV_HUGEPAGE);
	return memory;
}

/* Growing a file past RLIMIT_FSIZE would kill the process with SIGXFSZ. */
static int set_size(int fd, size_t size)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
		return fail(-EFBIG,
			    "%zu bytes of shared memory exceed the file size limit (ulimit -f)",
			    size);
	return ftruncate(fd, (off_t)size) < 0 ? fail_errno("cannot size a memfd") : 0;
}

/* F_SEAL_FUTURE_WRITE keeps the creator's mapping writable, and forbids any other writable one. */
static int map_and_seal(int fd, size_t len, bool others_write, void **memory)
{
	int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
	void *mapped = memfd_map(fd, 0, len, PROT_READ | PROT_WRITE);
	if (!mapped)
		return fail_errno("cannot map a memfd");
	if (fcntl(fd, F_ADD_SEALS, others_write ? seals : seals | F_SEAL_FUTURE_WRITE) < 0) {
		int rc = fail_errno("cannot seal a memfd");
		munmap(mapped, len);
		return rc;
	}
	*memory = mapped;
	return 0;
}

int memfd_open(const char *name, size_t len, bool others_write, void **memory)
{
	int fd = fd_own(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
	if (fd < 0)
		return fail_errno("cannot create a memfd");
	int rc = set_size(fd, len);
	if (rc == 0)
		rc = map_and_seal(fd, len, others_write, memory);
	if (rc < 0)
		fd_close(fd);
	return rc < 0 ? rc : fd;
}

/* A hugetlbfs memfd can be sealed too, but reading it raises SIGBUS if huge pages run out. */
int64_t memfd_safe_size(int fd)
{
	struct statfs system;
	struct stat file;
	int seals = fcntl(fd, F_GET_SEALS);
	bool is_safe = seals >= 0 && seals & F_SEAL_SHRINK && fstatfs(fd, &system) == 0 &&
		       system.f_type == TMPFS_MAGIC && fstat(fd, &file) == 0;
	return is_safe ? file.st_size : -1;
}
