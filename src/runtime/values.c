#include "values.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#define KILO UINT64_C(1000)
#define KIBI UINT64_C(1024)
#define NS_PER_SECOND (KILO * KILO * KILO)

/* A table of units ends with a unit that has no names. */
struct unit {
	const char *names;
	uint64_t scale;
};

static const struct unit count_units[] = {
	{"K", KILO},  {"M", (KILO * KILO)},  {"G", (KILO * KILO * KILO)},
	{"Ki", KIBI}, {"Mi", (KIBI * KIBI)}, {"Gi", (KIBI * KIBI * KIBI)},
	{0},
};

static const struct unit byte_units[] = {
	{"B", 1},
	{"K, Ki, KiB", KIBI},
	{"M, Mi, MiB", (KIBI * KIBI)},
	{"G, Gi, GiB", (KIBI * KIBI * KIBI)},
	{"T, Ti, TiB", (KIBI * KIBI * KIBI * KIBI)},
	{"KB", KILO},
	{"MB", (KILO * KILO)},
	{"GB", (KILO * KILO * KILO)},
	{"TB", (KILO * KILO * KILO * KILO)},
	{0},
};

static const struct unit time_units[] = {
	{"ns", 1},
	{"us, usec, \u00b5s, \u03bcs", KILO},
	{"ms, msec", (KILO * KILO)},
	{"s, sec", NS_PER_SECOND},
	{"m, min", 60 * NS_PER_SECOND},
	{"h", 3600 * NS_PER_SECOND},
	{0},
};

struct word word_of(const char *text)
{
	return (struct word){text, strlen(text)};
}

struct word word_trimmed(struct word word)
{
	while (word.len > 0 && strchr(SPACES, word.at[0]))
		word = (struct word){word.at + 1, word.len - 1};
	while (word.len > 0 && strchr(SPACES, word.at[word.len - 1]))
		word.len--;
	return word;
}

static int lower(char c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool word_is(struct word word, struct word other)
{
	if (word.len != other.len)
		return false;
	for (size_t i = 0; i < word.len; i++)
		if (lower(word.at[i]) != lower(other.at[i]))
			return false;
	return true;
}

struct word choice_at(const char *choices, uint64_t index)
{
	for (; index > 0; index--) {
		choices += strcspn(choices, ",");
		choices += strspn(choices, ", ");
	}
	return (struct word){choices, strcspn(choices, ",")};
}

bool value_choice(struct word text, const char *choices, uint64_t *index)
{
	struct word choice;
	for (uint64_t i = 0; (choice = choice_at(choices, i)).len > 0; i++) {
		if (word_is(word_trimmed(text), choice)) {
			*index = i;
			return true;
		}
	}
	return false;
}

bool value_switch(struct word text, uint64_t *on)
{
	if (!value_choice(text, "0, 1, false, true, no, yes, off, on", on))
		return false;
	*on %= 2;
	return true;
}

bool value_integer(struct word text, uint64_t *integer)
{
	text = word_trimmed(text);
	*integer = 0;
	for (size_t i = 0; i < text.len; i++)
		if (text.at[i] < '0' || text.at[i] > '9' ||
		    __builtin_mul_overflow(*integer, 10, integer) ||
		    __builtin_add_overflow(*integer, text.at[i] - '0', integer))
			return false;
	return text.len > 0;
}

/* Takes the number off the start of @text. The decimal point is "." in every locale. */
static bool take_number(struct word *text, long double *number)
{
	locale_t c_locale = text->len > 0 ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
	if (!c_locale)
		return false;
	char *end;
	*number = strtold_l(text->at, &end, c_locale);
	freelocale(c_locale);
	size_t len = (size_t)(end - text->at);
	if (len == 0 || len > text->len)
		return false;
	*text = word_trimmed((struct word){end, text->len - len});
	return true;
}

struct quantity {
	uint64_t nearest;
	bool is_whole; /* apart from the error of a binary fraction */
	uint64_t scale;
};

static bool read_quantity(struct word text, const struct unit *units, uint64_t default_scale,
			  struct quantity *quantity)
{
	long double number;
	text = word_trimmed(text);
	if (!take_number(&text, &number))
		return false;
	while (units->names && !value_choice(text, units->names, &(uint64_t){0}))
		units++;
	quantity->scale = text.len == 0 ? default_scale : units->scale;
	number *= quantity->scale;
	if (quantity->scale == 0 || !(number >= 0 && number < 0x1p64L))
		return false;
	long double fraction = number - (uint64_t)number;
	quantity->nearest = (uint64_t)number + (fraction > 0.5L);
	quantity->is_whole = fraction < 1e-6L || fraction > 1 - 1e-6L;
	return true;
}

bool value_count(struct word text, uint64_t *count)
{
	struct quantity quantity;
	if (!read_quantity(text, count_units, 1, &quantity) || !quantity.is_whole)
		return false;
	*count = quantity.nearest;
	return true;
}

/* 0.1GiB is rounded, but half a byte is a mistake. */
bool value_bytes(struct word text, uint64_t *bytes)
{
	struct quantity quantity;
	if (!read_quantity(text, byte_units, 1, &quantity) ||
	    (quantity.scale == 1 && !quantity.is_whole))
		return false;
	*bytes = quantity.nearest;
	return true;
}

bool value_time(struct word text, uint64_t default_unit_ns, uint64_t *ns)
{
	struct quantity quantity;
	text = word_trimmed(text);
	/* Whoever writes 1M means a million, not a minute. */
	if (text.len == 0 || text.at[text.len - 1] == 'M' ||
	    !read_quantity(text, time_units, default_unit_ns, &quantity))
		return false;
	*ns = quantity.nearest;
	return true;
}
