/* Reads and writes that retry until done, and files that appear complete or not at all. A function
 * that returns false or -1 has set errno. */
#ifndef BLOB_FILES_H
#define BLOB_FILES_H

#include <stdbool.h>
#include <sys/types.h>

/* Returns less than @p len only at the end of the file. */
ssize_t read_fully(int fd, void *to, size_t len);
bool write_fully(int fd, const void *from, size_t len);

/* A draft is a file without a name (O_TMPFILE), so it disappears however the process ends. On a
 * file system without O_TMPFILE the draft has a hidden name, and a killed process leaves it
 * behind. */
struct draft {
	int fd;
	int folder; /* Not closed by draft_close. */
	char hidden_name[32];
	bool has_name;
};

bool draft_open(struct draft *draft, int folder);

/* Syncs the draft to disk, and atomically gives it @p name, replacing any file of that name. */
bool draft_publish(struct draft *draft, const char *name);

/* Closes the draft, and deletes it unless it has been published. */
void draft_close(struct draft *draft);

#endif
