/* The one parser of each kind of value that users write: in settings, in addresses and in the flags
 * of the fabrt command, which compiles this file too. docs/settings.md lists the forms. */
#ifndef FABRT_RUNTIME_VALUES_H
#define FABRT_RUNTIME_VALUES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SPACES " \t\r\n\v\f"

/* Part of a string that ends in a null character. */
struct word {
	const char *at;
	size_t len;
};

struct word word_of(const char *text);
struct word word_trimmed(struct word word);
/* Ignores the case of ASCII letters, whatever the locale. */
bool word_is(struct word word, struct word other);

/* Each of these ignores white space around the value, and returns false if the value is invalid. */

/* Decimal digits only, for a number that names something, such as a port. */
bool value_integer(struct word text, uint64_t *integer);
/* A whole number, in which k, M and G are powers of 1000. */
bool value_count(struct word text, uint64_t *count);
/* A size, in which K, Ki and KiB are 1024, and KB is 1000. */
bool value_bytes(struct word text, uint64_t *bytes);
/* A time. A number without a unit counts units of @default_unit_ns. */
bool value_time(struct word text, uint64_t default_unit_ns, uint64_t *ns);
/* One of @choices, a list such as "a, b, c". */
bool value_choice(struct word text, const char *choices, uint64_t *index);
/* Sets *on to 0 or 1. */
bool value_switch(struct word text, uint64_t *on);

/* Returns the item at @index of a list such as "a, b, c". */
struct word choice_at(const char *choices, uint64_t index);

#endif
