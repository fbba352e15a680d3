/* Finds the memfd behind memory from fabrt_alloc. */
#ifndef TESTS_MEMFDS_H
#define TESTS_MEMFDS_H

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define REGION_MEMFD "/memfd:fabrt-region"

/* Returns the lowest such fd of this process, or -1. */
static inline int find_region_memfd(void)
{
	for (int fd = 0; fd < 1024; fd++) {
		char path[32], name[64] = "";

		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		if (readlink(path, name, sizeof(name) - 1) > 0 && strstr(name, REGION_MEMFD))
			return fd;
	}
	return -1;
}

#endif
