/* Assertions whose failure message shows the actual value. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <stddef.h>
#include <stdint.h>

struct source_line {
	const char *file;
	int line;
	const char *expression;
};

#define SOURCE_LINE(expression) ((struct source_line){__FILE__, __LINE__, #expression})

/* Compares a status: 0 or a negative errno value. */
#define assert_status(got, want) check_status(SOURCE_LINE(got), got, want)
#define assert_ok(got) check_status(SOURCE_LINE(got), got, 0)

#define assert_equal(got, want) check_between(SOURCE_LINE(got), got, want, want)
#define assert_at_most(got, most) check_between(SOURCE_LINE(got), got, 0, most)
#define assert_at_least(got, least) check_between(SOURCE_LINE(got), got, least, UINT64_MAX)

#define assert_bytes(got, want, len) check_bytes(SOURCE_LINE(got), got, want, len)
#define assert_filled(got, len, value) check_filled(SOURCE_LINE(got), got, len, value)

/* Names the current case of a scenario that tries many. Later failure messages include the name. */
void in_case(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void fail_at(struct source_line where, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
const char *status_name(int status);

void check_status(struct source_line where, int got, int want);
void check_between(struct source_line where, uint64_t got, uint64_t least, uint64_t most);
void check_bytes(struct source_line where, const void *got, const void *want, size_t len);
void check_filled(struct source_line where, const void *got, size_t len, uint8_t value);

#endif
