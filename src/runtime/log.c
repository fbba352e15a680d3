#include "runtime/log.h"

#include <stdarg.h>
#include <stdio.h>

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
	fprintf(stderr, "fabrt %s: %s\n", names[level], text);
}
