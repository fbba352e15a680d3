#include "check.h"

#include <criterion/criterion.h>
#include <fabrt/fabrt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bytes.h"

static char current_case[256];

void in_case(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(current_case, sizeof(current_case), format, arguments);
	va_end(arguments);
}

void fail_at(struct source_line where, const char *format, ...)
{
	va_list arguments;
	char finding[512];

	va_start(arguments, format);
	vsnprintf(finding, sizeof(finding), format, arguments);
	va_end(arguments);
	cr_assert_fail("%s:%d: %s: %s%s%s", where.file, where.line, where.expression, finding,
		       current_case[0] ? "\nlatest case: " : "", current_case);
	abort();
}

const char *status_name(int status)
{
	const char *name = status < 0 ? strerrorname_np(-status) : "success";

	return name ? name : "unknown";
}

void check_status(struct source_line where, int got, int want)
{
	if (got != want)
		fail_at(where, "got %d (%s), not %s; fabrt_error: %s", got, status_name(got),
			status_name(want), fabrt_error());
}

void check_between(struct source_line where, uint64_t got, uint64_t least, uint64_t most)
{
	if (least == most && got != least)
		fail_at(where, "got %" PRIu64 ", not %" PRIu64, got, least);
	if (got < least)
		fail_at(where, "got %" PRIu64 ", less than %" PRIu64, got, least);
	if (got > most)
		fail_at(where, "got %" PRIu64 ", more than %" PRIu64, got, most);
}

void check_bytes(struct source_line where, const void *got, const void *want, size_t len)
{
	const uint8_t *found = got;
	const uint8_t *wanted = want;
	size_t at = 0;

	if (len == 0 || memcmp(got, want, len) == 0)
		return;
	while (at < len - 1 && found[at] == wanted[at])
		at++;
	fail_at(where, "byte %zu of %zu is %#x, not %#x", at, len, found[at], wanted[at]);
}

void check_filled(struct source_line where, const void *got, size_t len, uint8_t value)
{
	const uint8_t *found = got;
	size_t at = 0;

	if (bytes_all(got, len, value))
		return;
	while (at < len - 1 && found[at] == value)
		at++;
	fail_at(where, "byte %zu of %zu is %#x, not %#x", at, len, found[at], value);
}
