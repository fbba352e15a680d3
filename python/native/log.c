#include "log.h"

#include <fcntl.h>

enum {
	/* A write of up to PIPE_BUF bytes is atomic. So the pipe holds only whole lines, and a read
	 * of its capacity takes them all. */
	MAX_LINE = 1000,
	CAPACITY = 1 << 16,
};

int log_open(struct log *log)
{
	int fds[2] = {-1, -1};
	int rc = pipe2(fds, O_CLOEXEC | O_NONBLOCK) < 0 ? -errno : 0;
	*log = (struct log){.read_fd = fds[0], .write_fd = fds[1]};
	if (rc == 0)
		fcntl(log->write_fd, F_SETPIPE_SZ, CAPACITY);
	return rc;
}

void log_close(struct log *log)
{
	if (log->read_fd < 0)
		return;
	close(log->read_fd);
	close(log->write_fd);
	log->read_fd = log->write_fd = -1;
}

void log_write(void *arg, int level, const char *line)
{
	struct log *log = arg;
	char text[MAX_LINE + 16];
	int len = snprintf(text, sizeof text, "%d%.*s", level, MAX_LINE, line);
	if (write(log->write_fd, text, (size_t)len + 1) < 0)
		atomic_fetch_add(&log->lost_lines, 1);
}

PyObject *log_deliver(struct log *log, PyObject *deliver)
{
	char *text = PyMem_Malloc(CAPACITY);
	if (!text)
		return PyErr_NoMemory();
	ssize_t len = read(log->read_fd, text, CAPACITY);
	PyObject *result = PyObject_CallFunction(deliver, "y#I", text, len < 0 ? 0 : len,
						 atomic_exchange(&log->lost_lines, 0));
	PyMem_Free(text);
	return result;
}
