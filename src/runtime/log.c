#include "runtime/log.h"

#include <fabrt/runtime.h>
#include <stdarg.h>
#include <stdio.h>

_Static_assert((int)LOG_WARN == FABRT_LOG_WARN && (int)LOG_INFO == FABRT_LOG_INFO &&
		       (int)LOG_DEBUG == FABRT_LOG_DEBUG,
	       "the levels are those of fabrt_on_log");

void log_line(const struct settings *settings, enum log_level level, const char *format, ...)
{
	static const char *const names[] = {
		[LOG_WARN] = "warn", [LOG_INFO] = "info", [LOG_DEBUG] = "debug"};
	if (settings->log < level)
		return;
	char text[512];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	if (settings->log_fn)
		settings->log_fn(settings->log_arg, (int)level, text);
	else
		fprintf(stderr, "fabrt %s: %s\n", names[level], text);
}
