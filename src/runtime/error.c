#include "runtime/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[ERROR_TEXT_SIZE], published_error[ERROR_TEXT_SIZE];

__attribute__((format(printf, 1, 0))) static void record(const char *format, va_list arguments)
{
	char text[ERROR_TEXT_SIZE];
	vsnprintf(text, sizeof text, format, arguments);
	/* The text may quote the caller's input, and must stay one line. */
	for (char *at = text; *at; at++)
		if ((unsigned char)*at < ' ')
			*at = '?';
	memcpy(last_error, text, strlen(text) + 1);
}

void error_set(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	record(format, arguments);
	va_end(arguments);
}

int fail_errno(const char *format, ...)
{
	int status = errno > 0 ? -errno : -EIO;
	va_list arguments;
	va_start(arguments, format);
	record(format, arguments);
	va_end(arguments);
	return fail(status, "%s: %s", last_error, status_text(status));
}

const char *error_text(void)
{
	return last_error;
}

NOINLINE void error_publish(void)
{
	memcpy(published_error, last_error, strlen(last_error) + 1);
}

const char *error_published(void)
{
	return published_error;
}

const char *status_text(int status)
{
	const char *text = strerrordesc_np(-status);
	return text ? text : "Unknown error";
}
