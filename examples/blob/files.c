#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

ssize_t read_fully(int fd, void *to, size_t len)
{
	size_t done = 0;

	while (done < len) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)to + done, len - done));

		if (got < 0)
			return -1;
		if (got == 0)
			break;
		done += (size_t)got;
	}
	return (ssize_t)done;
}

bool write_fully(int fd, const void *from, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)from + done, len - done));

		if (put < 0)
			return false;
		done += (size_t)put;
	}
	return true;
}

bool draft_open(struct draft *draft, int folder)
{
	uint64_t unique;

	if (getrandom(&unique, sizeof unique, 0) < 0)
		return false;
	*draft = (struct draft){.folder = folder};
	snprintf(draft->hidden_name, sizeof draft->hidden_name, ".draft-%016" PRIx64, unique);
	draft->fd = openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
	if (draft->fd < 0 && errno == EOPNOTSUPP) {
		draft->fd = openat(folder, draft->hidden_name,
				   O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
		draft->has_name = draft->fd >= 0;
	}
	return draft->fd >= 0;
}

/* linkat cannot replace a file, and renameat needs a source name, so publishing takes both. */
static bool give_hidden_name(struct draft *draft)
{
	char path[32];

	snprintf(path, sizeof path, "/proc/self/fd/%d", draft->fd);
	draft->has_name =
		linkat(AT_FDCWD, path, draft->folder, draft->hidden_name, AT_SYMLINK_FOLLOW) == 0;
	return draft->has_name;
}

bool draft_publish(struct draft *draft, const char *name)
{
	if (fsync(draft->fd) < 0 || (!draft->has_name && !give_hidden_name(draft)) ||
	    renameat(draft->folder, draft->hidden_name, draft->folder, name) < 0)
		return false;
	draft->has_name = false;
	return fsync(draft->folder) == 0;
}

void draft_close(struct draft *draft)
{
	if (draft->has_name)
		unlinkat(draft->folder, draft->hidden_name, 0);
	close(draft->fd);
}
