#include "cli.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool print_error(const char *format, ...)
{
	char line[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof line, format, arguments);
	va_end(arguments);
	/* Print the line in one write, because the client and server may share stderr. */
	fprintf(stderr, "fabrt: %s\n", line);
	return false;
}

static bool handle_arguments(const struct syntax *syntax, int argc, char **argv, void *request,
			     bool *wants_help)
{
	for (;;) {
		const char *argument = argv[optind];
		int option =
			getopt_long(argc, argv, syntax->short_options, syntax->long_options, NULL);

		*wants_help = option == 'h';
		if (*wants_help)
			return true;
		if (option == -1)
			break;
		if (option == '?')
			return print_error("unknown option '%s'", argument);
		if (option == ':')
			return print_error("%s needs a value", argument);
		if (!syntax->handle(request, option, optarg))
			return false;
	}
	/* The arguments after "--". */
	for (int i = optind; i < argc; i++)
		if (!syntax->handle(request, OPERAND, argv[i]))
			return false;
	return !syntax->finish || syntax->finish(request);
}

bool parse_arguments(const struct syntax *syntax, int argc, char **argv, void *request, int *status)
{
	bool wants_help;
	bool valid = handle_arguments(syntax, argc, argv, request, &wants_help);

	if (wants_help)
		fputs(syntax->help, stdout);
	if (!valid)
		fprintf(stderr, "Try 'fabrt %s --help'.\n", argv[0]);
	*status = valid ? EXIT_SUCCESS : EXIT_USAGE;
	return valid && !wants_help;
}

static bool parse_scaled(const char *text, uint64_t kilo, uint64_t *number)
{
	static const char suffixes[] = "KMG";
	char *end;

	/* strtoull would also accept white space and a minus sign. */
	if (!isdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	*number = strtoull(text, &end, 10);
	if (errno)
		return false;
	if (!*end)
		return true;

	const char *suffix = strchr(suffixes, toupper((unsigned char)*end));
	if (!suffix || end[1])
		return false;
	for (const char *step = suffixes; step <= suffix; step++)
		if (__builtin_mul_overflow(*number, kilo, number))
			return false;
	return true;
}

bool parse_bytes(const char *option, const char *text, uint64_t *bytes)
{
	if (!parse_scaled(text, 1024, bytes))
		return print_error("%s takes bytes, such as 8, 4K, 1M or 2G, not '%s'", option,
				   text);
	return true;
}

bool parse_count(const char *option, const char *text, uint64_t *count)
{
	if (!parse_scaled(text, 1000, count) || *count == 0)
		return print_error("%s takes a whole number above zero, not '%s'", option, text);
	return true;
}

static double microseconds_in(const char *unit)
{
	if (!*unit || !strcmp(unit, "s"))
		return 1e6;
	if (!strcmp(unit, "ms"))
		return 1e3;
	return strcmp(unit, "us") ? 0 : 1;
}

bool parse_time(const char *option, const char *text, uint64_t *microseconds)
{
	const double year = 365 * 24 * 3600e6;
	char *unit;
	double number = strtod(text, &unit);
	double scale = microseconds_in(unit);

	if (unit == text || scale == 0 || !(number >= 0 && number * scale <= year))
		return print_error("%s takes a time, such as 2, 0.5s or 100ms, not '%s'", option,
				   text);
	*microseconds = (uint64_t)(number * scale);
	return true;
}
