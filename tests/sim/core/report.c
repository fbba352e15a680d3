#include "core/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/clock.h"

bool tracing;

static void print_line(const char *lead, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static void print_line(const char *lead, const char *format, va_list arguments)
{
	fprintf(stderr, "%12.3f ms  %s", (double)clock_now() / MILLISECOND, lead);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
}

void report_line(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_line("", format, arguments);
	va_end(arguments);
}

void report_failure(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_line("BROKEN: ", format, arguments);
	va_end(arguments);
	_Exit(EXIT_FAILURE);
}

const char *status_name(int status)
{
	const char *name = status == 0 ? "ok" : strerrorname_np(-status);
	return name ? name : "no errno";
}
