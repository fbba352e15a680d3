/* The thread's error text. Many failures are handled inside the library, so the text reaches
 * fabrt_error only when a public function fails and publishes it. */
#ifndef FABRT_RUNTIME_ERROR_H
#define FABRT_RUNTIME_ERROR_H

#include "runtime/base.h"

enum {
	ERROR_TEXT_SIZE = 320
};

/* Records one line that says why the current call fails. An argument may be error_text(). */
PRINTF_LIKE(1) COLD void error_set(const char *format, ...);
const char *error_text(void);
COLD void error_publish(void);
const char *error_published(void);

/* Records the reason and yields @status: return fail(-EINVAL, "..."). */
#define fail(status, ...) (error_set(__VA_ARGS__), (status))

/* Like fail, for a system call that has just failed: yields -errno and appends its text. */
PRINTF_LIKE(1) COLD int fail_errno(const char *format, ...);

/* The text of a negative errno value. */
const char *status_text(int status);

/* Whether @status means that the process or its host is out of fds or memory. */
static inline bool status_is_shortage(int status)
{
	return status == -EMFILE || status == -ENFILE || status == -ENOMEM || status == -ENOBUFS;
}

#endif
