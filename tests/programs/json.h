/* Just enough JSON to check the tool's: one flat object on a line, of plain strings and numbers. */
#ifndef TESTS_JSON_H
#define TESTS_JSON_H

/* Asserts that the line at @p text is such an object. Returns the next line. */
const char *json_check_line(const char *text);

/* Asserts that the object at @p line has this field, and that it is a number. */
double json_number(const char *line, const char *name);

#endif
