/* What the runtimes of this process log. */
#ifndef TESTS_RAILS_LOG_H
#define TESTS_RAILS_LOG_H

#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

struct capture {
	int file, saved_stderr;
};

/* Redirects stderr until capture_end. */
static inline struct capture capture_begin(void)
{
	struct capture capture = {memfd_create("log", MFD_CLOEXEC), dup(STDERR_FILENO)};

	assert_equal(dup2(capture.file, STDERR_FILENO), STDERR_FILENO);
	return capture;
}

/* Returns the text that has been written since capture_begin. */
static inline const char *capture_end(struct capture capture)
{
	const size_t size = 16 * KIB;
	char *text = buffer_new(size);

	assert_equal(dup2(capture.saved_stderr, STDERR_FILENO), STDERR_FILENO);
	cr_assert_geq(pread(capture.file, text, size - 1, 0), 0);
	close(capture.saved_stderr);
	close(capture.file);
	return text;
}

static inline void assert_says(const char *text, const char *part)
{
	cr_assert(strstr(text, part), "\"%s\" lacks \"%s\"", text, part);
}

#endif
