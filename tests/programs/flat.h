/* Checks nested JSON, through a parser that is not the project's. See flatten_json for the paths.
 */
#ifndef TESTS_FLAT_H
#define TESTS_FLAT_H

#include "program.h"

/* Asserts that the program has printed JSON, and replaces that with its lines of path=value. */
void flatten_output(struct program *program);

/* Asserts that one of those lines starts like this, and returns the rest of the output. */
const char *assert_field(const struct program *program, const char *format, ...) COMMAND_FORMAT;

#endif
