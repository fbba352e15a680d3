#include "json.h"

#include <criterion/criterion.h>

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STRING "\"[A-Za-z0-9_ ]*\""
#define NUMBER "-?(0|[1-9][0-9]*)(\\.[0-9]+)?([eE][-+]?[0-9]+)?"
#define FIELD STRING ":(" STRING "|" NUMBER ")"

const char *json_check_line(const char *text)
{
	regex_t object;

	cr_assert_eq(regcomp(&object, "^\\{" FIELD "(," FIELD ")*\\}\n", REG_EXTENDED | REG_NOSUB),
		     0);
	int mismatch = regexec(&object, text, 0, NULL, 0);
	regfree(&object);
	cr_assert_not(mismatch, "not a JSON object: %s", text);
	return strchr(text, '\n') + 1;
}

double json_number(const char *line, const char *name)
{
	char label[64];
	char *end = NULL;

	snprintf(label, sizeof label, "\"%s\":", name);
	const char *field = memmem(line, strcspn(line, "\n"), label, strlen(label));
	double number = field ? strtod(field + strlen(label), &end) : 0;
	cr_assert(end && (*end == ',' || *end == '}'), "no number %s in %s", name, line);
	return number;
}
