#include "cli.h"

#include "../src/runtime/values.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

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

bool parse_bytes(const char *option, const char *text, uint64_t *bytes)
{
	return value_bytes(word_of(text), bytes) ||
	       print_error("%s takes bytes, such as 8, 4K, 64KiB or 2GB, not '%s'", option, text);
}

bool parse_count(const char *option, const char *text, uint64_t *count)
{
	return (value_count(word_of(text), count) && *count > 0) ||
	       print_error("%s takes a whole number above zero, not '%s'", option, text);
}

bool parse_index(const char *option, const char *text, int *index)
{
	uint64_t number;

	if (!value_integer(word_of(text), &number) || number > INT_MAX)
		return print_error("%s takes a number, such as 0, not '%s'", option, text);
	*index = (int)number;
	return true;
}

bool parse_time(const char *option, const char *text, uint64_t *microseconds)
{
	const uint64_t second = 1000000000, year = second * 3600 * 24 * 365;
	uint64_t ns;

	if (!value_time(word_of(text), second, &ns) || ns > year)
		return print_error("%s takes a time, such as 2, 0.5s or 100ms, not '%s'", option,
				   text);
	*microseconds = ns / 1000;
	return true;
}
