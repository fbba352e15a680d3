#include "arguments.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	EXIT_USAGE = 2,
	HELP_COLUMN = 22,
};

void usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vwarnx(format, arguments);
	va_end(arguments);
	fprintf(stderr, "Try '%s --help'.\n", program_invocation_name);
	exit(EXIT_USAGE);
}

static _Noreturn void print_help(const struct usage *usage)
{
	printf("Usage: %s [OPTION...] %s\n%s\n\n", program_invocation_short_name, usage->operands,
	       usage->purpose);
	for (const struct setting *setting = usage->settings; setting->name; setting++) {
		int width = printf("  %s%s", setting->name, setting->max ? " N" : "");

		printf("%*s%s", HELP_COLUMN - width, "", setting->help);
		if (*setting->value)
			printf(" (default: %" PRIu64 ")", *setting->value);
		putchar('\n');
	}
	puts("\nBeyond loopback, set the same FABRT_SECRET for the server and its clients.");
	exit(EXIT_SUCCESS);
}

static const struct setting *find_setting(const struct usage *usage, const char *name)
{
	for (const struct setting *setting = usage->settings; setting->name; setting++)
		if (!strcmp(setting->name, name))
			return setting;
	usage_error("there is no option %s", name);
}

static uint64_t parse_number(const struct setting *setting, const char *text)
{
	if (text && isdigit((unsigned char)*text)) {
		char *end;
		uint64_t number = strtoull(text, &end, 10);

		if (!*end && number >= setting->min && number <= setting->max)
			return number;
	}
	usage_error("%s takes a number from %" PRIu64 " to %" PRIu64, setting->name, setting->min,
		    setting->max);
}

static int count_words(const char *text)
{
	int count = 1;

	for (; *text; text++)
		count += *text == ' ';
	return count;
}

char **parse_arguments(int argc, char **argv, const struct usage *usage)
{
	char **operands = argv + 1;
	int count = 0;

	/* Look for --help first, while the values still hold the defaults that the help prints. */
	for (int i = 1; i < argc; i++)
		if (!strcmp(argv[i], "--help"))
			print_help(usage);
	for (int i = 1; i < argc; i++) {
		if (argv[i][0] == '-') {
			const struct setting *setting = find_setting(usage, argv[i]);

			*setting->value = setting->max ? parse_number(setting, argv[++i]) : 1;
		} else {
			operands[count++] = argv[i];
		}
	}
	if (count != count_words(usage->operands))
		usage_error("expected %s", usage->operands);
	return operands;
}
