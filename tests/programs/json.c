#include "json.h"

#include <criterion/criterion.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Keeps the latest result, because a test reads many fields of one document. */
static const struct program *flatten(const char *text, size_t len)
{
	static struct program flattener;
	static char latest[sizeof flattener.out];

	cr_assert(len > 0 && len < sizeof latest, "not JSON: '%s'", text);
	if (strlen(latest) == len && memcmp(latest, text, len) == 0)
		return &flattener;
	snprintf(latest, sizeof latest, "%.*s", (int)len, text);
	flattener.in_fd = memfd_create("json", MFD_CLOEXEC);
	cr_assert_eq(pwrite(flattener.in_fd, text, len, 0), (ssize_t)len);
	program_run(&flattener, "FLATTEN_JSON");
	close(flattener.in_fd);
	cr_assert_eq(flattener.status, 0, "not JSON: %s%s", latest, flattener.err);
	return &flattener;
}

static const struct program *flatten_line(const char *text)
{
	size_t len = strcspn(text, "\n");

	cr_assert(text[0] == '{' && text[len] == '\n', "not a line with a JSON object: %s", text);
	return flatten(text, len);
}

void flatten_output(struct program *program)
{
	memcpy(program->out, flatten(program->out, strlen(program->out))->out, sizeof program->out);
}

const char *assert_field(const struct program *program, const char *format, ...)
{
	char start[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(start, sizeof start, format, arguments);
	va_end(arguments);
	const char *at = strstr(program->out, start);
	while (at && at != program->out && at[-1] != '\n')
		at = strstr(at + 1, start);
	cr_assert_not_null(at, "'%s' has no %s in:\n%s", program->command, start, program->out);
	return at + strlen(start);
}

const char *json_check_line(const char *text)
{
	flatten_line(text);
	return strchr(text, '\n') + 1;
}

double json_number(const char *line, const char *name)
{
	char *end = NULL;
	double number = strtod(assert_field(flatten_line(line), "%s=", name), &end);

	cr_assert_eq(*end, '\n', "%s is not a number in %s", name, line);
	return number;
}
