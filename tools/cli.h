/* What the subcommands share: error messages and the parsing of arguments. */
#ifndef TOOLS_CLI_H
#define TOOLS_CLI_H

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum {
	EXIT_USAGE = 2,
	/* The value that getopt_long returns for an argument that is not an option. */
	OPERAND = 1,
};

struct syntax {
	const char *help;
	const char *short_options; /* Must begin with "-:". 'h' is --help. */
	const struct option *long_options;
	/* handle gets each option and operand. finish, which may be NULL, runs after the last one.
	 * Both print an error before they return false. */
	bool (*handle)(void *request, int option, char *value);
	bool (*finish)(void *request);
};

/* Returns false after printing the help or an error. The subcommand, whose name is argv[0], must
 * then exit with *status. */
bool parse_arguments(const struct syntax *syntax, int argc, char **argv, void *request,
		     int *status);

/* Prints one line to stderr. Returns false, so that a failing function can end with it. */
bool print_error(const char *format, ...) PRINTF_LIKE(1);

/* These take the same forms as the settings do. If the text is invalid, each prints an error that
 * names @p option. */

bool parse_bytes(const char *option, const char *text, uint64_t *bytes);

/* The count must be above zero. */
bool parse_count(const char *option, const char *text, uint64_t *count);

bool parse_index(const char *option, const char *text, int *index);

/* A number without a unit is in seconds. */
bool parse_time(const char *option, const char *text, uint64_t *microseconds);

/* The subcommands. argv[0] is the subcommand's name, and the result is the exit status. */
int bench_main(int argc, char **argv);
int info_main(int argc, char **argv);
int ping_main(int argc, char **argv);
int topo_main(int argc, char **argv);

#endif
