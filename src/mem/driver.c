#include "mem/driver.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/error.h"

static void *open_first(const char *const *names, int flags)
{
	void *library = NULL;
	for (; *names && !library; names++)
		library = dlopen(*names, RTLD_NOW | RTLD_NODELETE | flags);
	return library;
}

void *library_load(const char *const *names)
{
	void *library = dlopen(names[0], RTLD_NOW | RTLD_NODELETE);
	if (library)
		return library;
	error_set("cannot load %s: %s", names[0], dlerror());
	return open_first(names + 1, 0);
}

void *library_find(const char *const *names)
{
	return open_first(names, RTLD_NOLOAD);
}

static int read_count(struct dl_phdr_info *info, size_t size, void *count)
{
	(void)size;
	*(uint64_t *)count = info->dlpi_adds;
	return 1;
}

uint64_t libraries_loaded(void)
{
	uint64_t count = 0;
	dl_iterate_phdr(read_count, &count);
	return count;
}

int library_bind(void *library, const struct symbol *symbols, size_t count, void *table)
{
	for (size_t i = 0; i < count; i++) {
		void *function = dlsym(library, symbols[i].name);
		if (!function && !symbols[i].optional)
			return fail(-ENODEV, "the driver is too old: %s", dlerror());
		memcpy((char *)table + symbols[i].offset, &function, sizeof function);
	}
	return 0;
}

/* With counts of 0, FUTEX_CMP_REQUEUE only reads the word, and wakes or requeues no thread. */
bool host_can_read(const void *addr)
{
	const uint8_t *word = (const uint8_t *)addr - (uintptr_t)addr % sizeof(uint32_t);
	return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, word, 0) >= 0 ||
	       errno != EFAULT;
}
