/* Command lines, from a table that also gives --help. */
#ifndef EXAMPLES_ARGUMENTS_H
#define EXAMPLES_ARGUMENTS_H

#include <stdint.h>

/* "--name N", within bounds; or, if most is 0, a bare "--name" that sets the value to 1. */
struct setting {
	const char *name;
	const char *help;
	uint64_t *value; /* Holds the default. */
	uint64_t least, most;
};

struct usage {
	const char *operands; /* One word for each, such as "HOST:PORT FOLDER". */
	const char *purpose;
	const struct setting *settings; /* Ends with one that has no name. */
};

/* Stores the settings and returns the operands; or prints the help, or what is wrong, and exits. */
char **parse_arguments(int argc, char **argv, const struct usage *usage);

_Noreturn void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
