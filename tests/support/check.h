/* Assertions that say what they found. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <stddef.h>
#include <stdint.h>

struct place {
	const char *file;
	int line;
	const char *expression;
};

#define PLACE(expression) ((struct place){__FILE__, __LINE__, #expression})

/* For 0 or a negative errno value. */
#define assert_status(got, want) check_status(PLACE(got), got, want)
#define assert_ok(got) check_status(PLACE(got), got, 0)

#define assert_equal(got, want) check_between(PLACE(got), got, want, want)
#define assert_at_most(got, most) check_between(PLACE(got), got, 0, most)
#define assert_at_least(got, least) check_between(PLACE(got), got, least, UINT64_MAX)

#define assert_bytes(got, want, len) check_bytes(PLACE(got), got, want, len)
#define assert_filled(got, len, value) check_filled(PLACE(got), got, len, value)

/* Names the case at hand in the failures that follow, for a scenario that tries many. */
void in_case(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void fail_at(struct place place, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
const char *status_name(int status);

void check_status(struct place place, int got, int want);
void check_between(struct place place, uint64_t got, uint64_t least, uint64_t most);
void check_bytes(struct place place, const void *got, const void *want, size_t len);
void check_filled(struct place place, const void *got, size_t len, uint8_t value);

#endif
