/* Checks JSON with Python's parser, which is independent of the project. The script flatten_json
 * turns a document into lines of path=value. */
#ifndef TESTS_JSON_H
#define TESTS_JSON_H

#include "program.h"

/* Asserts that the program has printed JSON, and replaces its output with the flattened lines. */
void flatten_output(struct program *program);

/* Asserts that one of those lines starts with this text, and returns the output after the text. */
const char *assert_field(const struct program *program, const char *format, ...) COMMAND_FORMAT;

/* Asserts that the line at @p text is a JSON object. Returns the next line. */
const char *json_check_line(const char *text);

/* Asserts that the object at @p line has this field, and that the field is a number. */
double json_number(const char *line, const char *name);

#endif
