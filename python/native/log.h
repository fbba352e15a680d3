/* Carries a runtime's log to its dispatcher through a pipe, since a line may come from the progress
 * thread, which must not wait for the GIL. Each line begins with the digit of its level, and ends
 * with a NUL. */
#ifndef FABRT_NATIVE_LOG_H
#define FABRT_NATIVE_LOG_H

#include "native.h"

/* The level of the extension module's own lines. The others are FABRT_LOG_*. */
enum {
	LOG_OWN_ERROR
};

struct log {
	int read_fd, write_fd;
	atomic_uint lost_lines; /* the pipe was full */
};

/* Returns a negative errno value on failure. */
int log_open(struct log *log);
void log_close(struct log *log);

/* The function for fabrt_on_log, whose @arg is the struct log. It never blocks. */
void log_write(void *arg, int level, const char *line);
/* Passes the waiting lines and the number of lost ones to the Python function @deliver. */
PyObject *log_deliver(struct log *log, PyObject *deliver);

#endif
