#include "json.h"

#include <inttypes.h>
#include <stdio.h>

/* The length of the well-formed UTF-8 character at @p at, or 0. */
static size_t character_length(const unsigned char *at)
{
	static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};

	if (at[0] < 0x80)
		return 1;
	if (at[0] < 0xc0 || at[0] >= 0xf8)
		return 0;
	size_t len = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
	uint32_t code = at[0] & (0x7fU >> len);
	for (size_t i = 1; i < len; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (at[i] & 0x3fU);
	}
	bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
	return code >= smallest[len] && code <= 0x10ffff && !is_surrogate ? len : 0;
}

/* Error texts quote the user's input, which may hold any bytes or be cut off inside a character. */
static void print_string(const char *text)
{
	putchar('"');
	for (const unsigned char *at = (const unsigned char *)text; *at;) {
		size_t len = character_length(at);

		if (len == 0)
			fputs("\\ufffd", stdout);
		else if (*at < ' ')
			printf("\\u%04x", *at);
		else if (*at == '"' || *at == '\\')
			printf("\\%c", *at);
		else
			fwrite(at, 1, len, stdout);
		at += len ? len : 1;
	}
	putchar('"');
}

static void begin_value(struct json *json, const char *name)
{
	if (json->needs_comma)
		putchar(',');
	if (name) {
		print_string(name);
		putchar(':');
	}
	json->needs_comma = true;
}

void json_open(struct json *json, const char *name, char bracket)
{
	begin_value(json, name);
	putchar(bracket);
	json->depth++;
	json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
	putchar(bracket);
	json->needs_comma = --json->depth > 0;
	if (json->depth == 0)
		putchar('\n');
}

void json_text(struct json *json, const char *name, const char *text)
{
	begin_value(json, name);
	if (text && *text)
		print_string(text);
	else
		fputs("null", stdout);
}

void json_count(struct json *json, const char *name, uint64_t count)
{
	begin_value(json, name);
	printf("%" PRIu64, count);
}

void json_real(struct json *json, const char *name, double number)
{
	begin_value(json, name);
	printf("%.1f", number);
}

void json_bool(struct json *json, const char *name, bool truth)
{
	begin_value(json, name);
	fputs(truth ? "true" : "false", stdout);
}

void json_null(struct json *json, const char *name)
{
	json_text(json, name, NULL);
}
