/* Parses a command line and prints --help, both from one table of options. */
#ifndef EXAMPLES_ARGUMENTS_H
#define EXAMPLES_ARGUMENTS_H

#include <stdint.h>

/* An option "--name N", where N is from min to max. If max is 0, the option is a flag "--name" that
 * sets the value to 1. */
struct setting {
	const char *name;
	const char *help;
	uint64_t *value; /* Holds the default. */
	uint64_t min, max;
};

struct usage {
	const char *operands; /* One word for each, such as "HOST:PORT FOLDER". */
	const char *purpose;
	const struct setting *settings; /* The last element has a NULL name. */
};

/* Stores the options' values and returns the operands. After --help or a bad argument, prints a
 * message and exits. */
char **parse_arguments(int argc, char **argv, const struct usage *usage);

_Noreturn void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
