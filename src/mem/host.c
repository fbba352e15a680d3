#include "mem/host.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/error.h"

/* An asynchronous msync does nothing else. */
int host_check(const fabrt_region_t *region)
{
	size_t lead = (uintptr_t)region->addr % (size_t)sysconf(_SC_PAGESIZE);
	if (msync((uint8_t *)region->addr - lead, lead + region->len, MS_ASYNC) == 0 ||
	    errno != ENOMEM)
		return 0;
	return fail(-EFAULT, "not all of the %zu bytes at %p are mapped", region->len,
		    region->addr);
}

/* The kernel reads the word to compare it, and then neither wakes nor moves anyone. */
bool host_can_read(const void *addr)
{
	const uint8_t *word = (const uint8_t *)addr - (uintptr_t)addr % sizeof(uint32_t);
	return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, word, 0) >= 0 ||
	       errno != EFAULT;
}
