/* Whole reads and writes, and files that appear complete or not at all.
 * What returns false, or -1, has set errno. */
#ifndef BLOB_FILES_H
#define BLOB_FILES_H

#include <stdbool.h>
#include <sys/types.h>

/* Returns less than @p len only at the end of the file. */
ssize_t read_fully(int fd, void *to, size_t len);
bool write_fully(int fd, const void *from, size_t len);

/* A file that has no name yet, so nothing is left of it however the process ends. On a file system
 * without O_TMPFILE it has a hidden one, which only a process that is killed leaves behind. */
struct draft {
	int fd;
	int folder; /* Stays the caller's. */
	char hidden_name[32];
	bool has_name;
};

bool draft_open(struct draft *draft, int folder);

/* Makes it durable, and puts it in the place of @p name in one step. */
bool draft_publish(struct draft *draft, const char *name);

/* Discards it unless it has been published. */
void draft_close(struct draft *draft);

#endif
