#include "mem/mapping.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* The start of the kernel's struct procmap_query, which may be shorter than the whole. */
struct query {
	uint64_t size, query_flags, addr;
	uint64_t start, end, flags;
};

/* PROCMAP_QUERY, from Linux 6.11. Its number holds the size of the whole struct. */
#define QUERY_MAPPING _IOC(_IOC_READ | _IOC_WRITE, 'f', 17, 104)

enum {
	QUERY_READABLE = 1,
	QUERY_WRITABLE = 2,
	/* Enough of a line of the maps file for "START-END rw". */
	LINE_HEAD = 40,
};

/* The bytes [at, end) have not been seen in a mapping yet. */
struct walk {
	uint64_t at, end;
	int protection;
};

static bool is_done(const struct walk *walk)
{
	return walk->at >= walk->end || walk->protection == PROT_NONE;
}

/* Mappings come in the order of their addresses. The CPU can read whatever it can write. */
static void add_mapping(struct walk *walk, uint64_t start, uint64_t end, bool is_readable,
			bool is_writable)
{
	if (end <= walk->at)
		return;
	if (start > walk->at || !(is_readable || is_writable))
		walk->protection = PROT_NONE;
	else if (!is_writable)
		walk->protection &= PROT_READ;
	walk->at = end;
}

/* Returns false if the kernel does not answer such queries. */
static bool walk_by_queries(int fd, struct walk *walk)
{
	while (!is_done(walk)) {
		struct query query = {.size = sizeof query, .addr = walk->at};
		if (ioctl(fd, QUERY_MAPPING, &query) < 0)
			return errno == ENOENT;
		add_mapping(walk, query.start, query.end, query.flags & QUERY_READABLE,
			    query.flags & QUERY_WRITABLE);
	}
	return true;
}

static void add_line(struct walk *walk, const char *line)
{
	char *rest;
	uint64_t start = strtoull(line, &rest, 16);
	uint64_t end = strtoull(rest + 1, &rest, 16);
	add_mapping(walk, start, end, rest[1] == 'r', rest[2] == 'w');
}

/* Reads only as far as the range reaches, since the kernel formats each line on demand. */
static int walk_by_text(int fd, struct walk *walk)
{
	char text[1024], line[LINE_HEAD + 4] = "";
	size_t len = 0;
	ssize_t got = 0;
	while (!is_done(walk) && (got = read(fd, text, sizeof text)) > 0) {
		for (ssize_t i = 0; i < got && !is_done(walk); i++) {
			if (text[i] == '\n') {
				add_line(walk, line);
				len = 0;
			} else if (len < LINE_HEAD) {
				line[len++] = text[i];
			}
		}
	}
	return got < 0 ? -errno : 0;
}

/* /proc/self would be empty after the main thread has exited. */
int mapping_protection(const void *addr, size_t len)
{
	struct walk walk = {(uintptr_t)addr, (uintptr_t)addr + len, PROT_READ | PROT_WRITE};
	int fd = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	int rc = walk_by_queries(fd, &walk) ? 0 : walk_by_text(fd, &walk);
	close(fd);
	return rc < 0 ? rc : is_done(&walk) ? walk.protection : PROT_NONE;
}
