#include "flat.h"

#include <criterion/criterion.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void flatten_output(struct program *program)
{
	static struct program flattener;
	int fd = memfd_create("json", 0);

	cr_assert_geq(dprintf(fd, "%s", program->out), 0);
	program_run(&flattener, "FLATTEN_JSON /proc/self/fd/%d", fd);
	close(fd);
	cr_assert_eq(flattener.status, 0, "not JSON: %s%s", program->out, flattener.err);
	memcpy(program->out, flattener.out, sizeof program->out);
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
