/* Prints JSON, with each outermost value on one line. A name is NULL outside an object. */
#ifndef TOOLS_JSON_H
#define TOOLS_JSON_H

#include <stdbool.h>
#include <stdint.h>

/* All zero at first. */
struct json {
	unsigned depth;
	bool needs_comma;
};

/* @p bracket is { or [, and then } or ]. */
void json_open(struct json *json, const char *name, char bracket);
void json_close(struct json *json, char bracket);

/* A text that is NULL or empty is null. */
void json_text(struct json *json, const char *name, const char *text);
void json_count(struct json *json, const char *name, uint64_t count);
void json_real(struct json *json, const char *name, double number);
void json_bool(struct json *json, const char *name, bool truth);
void json_null(struct json *json, const char *name);

#endif
