/* Prints JSON, with each outermost value on one line. Pass a NULL name for a value that is not a
 * member of an object. */
#ifndef TOOLS_JSON_H
#define TOOLS_JSON_H

#include <stdbool.h>
#include <stdint.h>

/* Initialise this to zero. */
struct json {
	unsigned depth;
	bool needs_comma;
};

/* @p bracket is { or [ for json_open, and } or ] for json_close. */
void json_open(struct json *json, const char *name, char bracket);
void json_close(struct json *json, char bracket);

/* Prints null if @p text is NULL or empty. */
void json_text(struct json *json, const char *name, const char *text);
void json_count(struct json *json, const char *name, uint64_t count);
void json_real(struct json *json, const char *name, double number);
void json_bool(struct json *json, const char *name, bool truth);
void json_null(struct json *json, const char *name);

#endif
