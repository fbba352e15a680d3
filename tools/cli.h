/* What every subcommand needs: error messages, and its arguments. */
#ifndef TOOLS_CLI_H
#define TOOLS_CLI_H

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum {
	EXIT_USAGE = 2,
	/* What getopt_long returns for an argument that is no option, given a leading '-'. */
	OPERAND = 1,
};

struct syntax {
	const char *help;
	const char *short_options; /* These begin with "-:", and both have help as 'h'. */
	const struct option *long_options;
	/* Each complains if it returns false. The second, which comes last, may be NULL. */
	bool (*take)(void *request, int option, char *value);
	bool (*check)(const void *request);
};

/* False if the subcommand argv[0] is to end with *status: help or a complaint has been printed. */
bool parse_arguments(const struct syntax *syntax, int argc, char **argv, void *request,
		     int *status);

/* Prints one line to stderr. Returns false, so that a failing function can end with it. */
bool complain(const char *format, ...) PRINTF_LIKE(1);

/* Each of these complains, naming @p option, about text that it cannot take. */

/* A whole number, where K, M and G are powers of 1024. */
bool parse_bytes(const char *option, const char *text, uint64_t *bytes);

/* A whole number above zero, where K, M and G are powers of 1000. */
bool parse_count(const char *option, const char *text, uint64_t *count);

/* Seconds, or a number that ends in s, ms or us. */
bool parse_time(const char *option, const char *text, uint64_t *microseconds);

#endif
