#include "exports.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rules.h"

#define NAME "standin-dmabuf:"
#define LINK "/memfd:" NAME

enum {
	TEXT_SIZE = 128,
};

static bool has_exported;

int export_new(uint64_t address, uint64_t len)
{
	char name[TEXT_SIZE];
	snprintf(name, sizeof name, NAME "%" PRIx64 " %" PRIx64, address, len);
	int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return -errno;
	REQUIRE(ftruncate(fd, (off_t)len) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE) == 0,
		"cannot make a dmabuf: %s", strerror(errno));
	has_exported = true;
	standin_board()->exports++;
	return fd;
}

bool export_find(int fd, uint64_t *address, uint64_t *len)
{
	char path[TEXT_SIZE], link[TEXT_SIZE] = {0}, *rest;
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	if (readlink(path, link, sizeof link - 1) < 0 || strncmp(link, LINK, strlen(LINK)) != 0)
		return false;
	*address = strtoull(link + strlen(LINK), &rest, 16);
	*len = strtoull(rest, NULL, 16);
	return true;
}

unsigned exports_open(void)
{
	DIR *fds = has_exported ? opendir("/proc/self/fd") : NULL;
	unsigned count = 0;
	uint64_t address, len;
	if (!fds)
		return 0;
	for (const struct dirent *entry; (entry = readdir(fds));)
		if (entry->d_name[0] != '.')
			count += export_find((int)strtol(entry->d_name, NULL, 10), &address, &len);
	closedir(fds);
	return count;
}
