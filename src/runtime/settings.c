#include "runtime/settings.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/clock.h"
#include "runtime/error.h"
#include "runtime/values.h"

#define SEPARATORS SPACES ","

enum setting_kind {
	TEXT,
	NAME,
	CHOICE,
	SWITCH,
	INTEGER, /* names something, so it takes no unit */
	NUMBER,
	BYTES,
	TIME
};

struct setting {
	const char *key;
	size_t offset;
	enum setting_kind kind;
	bool has_no_variable;
	const char *choices;  /* in their enum's order; for a numeric kind, words that mean 0 */
	const char *synonyms; /* of the first choices */
	uint64_t min, max;
	uint64_t unit; /* of a TIME, in nanoseconds */
};

#define FIELD(name) .key = #name, .offset = offsetof(struct settings, name)

static const struct setting known[] = {
	{FIELD(provider), .kind = NAME},
	{FIELD(endpoint), .kind = CHOICE, .choices = "auto, msg, rdm"},
	{FIELD(nics), .kind = TEXT},
	{FIELD(rails), .kind = NUMBER, .choices = "auto", .min = 1, .max = MAX_RAILS},
	{FIELD(rail_port), .kind = INTEGER, .choices = "any, auto", .max = UINT16_MAX},
	{FIELD(vni), .kind = INTEGER, .choices = "auto", .min = 1, .max = UINT16_MAX},
	{FIELD(reuse_port), .kind = SWITCH},
	{FIELD(rma), .kind = CHOICE, .choices = "auto, native, emulated"},
	{FIELD(mem_kind), .kind = CHOICE, .choices = "auto, cuda, gaudi"},
	{FIELD(reactor), .kind = CHOICE, .choices = "auto, io_uring, epoll"},
	{FIELD(progress), .kind = CHOICE, .choices = "caller, thread"},
	{FIELD(spin_us), .kind = TIME, .unit = MICROSECOND, .max = UINT32_MAX},
	{FIELD(min_poll_us), .kind = TIME, .unit = MICROSECOND, .min = 1, .max = 1000000},
	{FIELD(max_poll_us), .kind = TIME, .unit = MICROSECOND, .min = 1, .max = 1000000},
	{FIELD(peer_timeout_ms), .kind = TIME, .unit = MILLISECOND, .min = 1, .max = UINT32_MAX},
	{FIELD(secret), .kind = TEXT},
	{FIELD(secret_file), .kind = TEXT},
	{FIELD(allow_anyone), .kind = SWITCH},
	{FIELD(name), .kind = TEXT, .max = MAX_RUNTIME_NAME_LEN},
	{FIELD(queue_ops), .kind = NUMBER, .min = 1, .max = 1 << 24},
	{FIELD(queue_bytes), .kind = BYTES, .min = 1, .max = UINT64_C(1) << 40},
	{FIELD(buffer_bytes), .kind = BYTES, .min = 1, .max = UINT64_C(1) << 40},
	{FIELD(max_requests), .kind = NUMBER, .min = 1, .max = 1 << 24},
	{FIELD(max_peers), .kind = NUMBER, .min = 1, .max = 1 << 24},
	{FIELD(log), .kind = CHOICE, .choices = "off, warn, info, debug",
	 .synonyms = "none, warning"},
	/* FABRT_ENV is too likely a name for something else. */
	{FIELD(env), .kind = SWITCH, .has_no_variable = true},
};

_Static_assert(COUNT_OF(known) <= 64, "each setting needs a bit in from_options");

static const struct settings defaults = {
	.provider = "auto",
	.spin_us = 100,
	.min_poll_us = 50,
	.max_poll_us = 5000,
	.peer_timeout_ms = 10000,
	.queue_ops = 65536,
	.queue_bytes = 64 * MIB,
	.buffer_bytes = 1024 * MIB,
	.max_requests = 65536,
	.max_peers = 4096,
	.env = 1,
};

#define SHOWN(word) (int)min_u64((word).len, 64), (word).at

static uint64_t bit_of(const struct setting *setting)
{
	return UINT64_C(1) << (setting - known);
}

static int set_choice(const struct setting *setting, uint64_t *field, struct word value)
{
	if (value_choice(value, setting->choices, field) ||
	    (setting->synonyms && value_choice(value, setting->synonyms, field)))
		return 0;
	return fail(-EINVAL, "%s is '%.*s', but must be one of %s", setting->key, SHOWN(value),
		    setting->choices);
}

static int set_switch(const struct setting *setting, uint64_t *field, struct word value)
{
	if (value_switch(value, field))
		return 0;
	return fail(-EINVAL, "%s is '%.*s', but must be 0 or 1", setting->key, SHOWN(value));
}

/* Returns false for a kind that is not numeric. */
static bool read_number(const struct setting *setting, struct word value, uint64_t *number)
{
	switch (setting->kind) {
	case INTEGER:
		return value_integer(value, number);
	case NUMBER:
		return value_count(value, number);
	case BYTES:
		return value_bytes(value, number);
	case TIME:
		if (!value_time(value, setting->unit, number) || *number % setting->unit != 0)
			return false;
		*number /= setting->unit;
		return true;
	default:
		return false;
	}
}

static const char *unit_advice(const struct setting *setting)
{
	if (setting->kind == TIME)
		return setting->unit == MILLISECOND ? " milliseconds, such as 500, 500ms or 10s"
						    : " microseconds, such as 50, 50us or 1ms";
	return setting->kind == BYTES ? " bytes, such as 4096, 64KiB or 1GB" : "";
}

static int set_number(const struct setting *setting, uint64_t *field, struct word value)
{
	*field = 0;
	if (setting->choices && value_choice(value, setting->choices, &(uint64_t){0}))
		return 0;
	if (read_number(setting, value, field) && *field >= setting->min && *field <= setting->max)
		return 0;
	return fail(-EINVAL,
		    "%s is '%.*s', but must be a whole number from %" PRIu64 " to %" PRIu64 "%s",
		    setting->key, SHOWN(value), setting->min, setting->max, unit_advice(setting));
}

/* Never quotes the value, which may be the secret. */
static int set_text(const struct setting *setting, char *field, struct word value)
{
	if (setting->max && value.len > setting->max)
		return fail(-EINVAL, "%s must hold at most %" PRIu64 " bytes", setting->key,
			    setting->max);
	if (!setting->max && (value.len == 0 || value.len >= SETTING_TEXT_SIZE))
		return fail(-EINVAL, "%s must hold 1 to %d bytes", setting->key,
			    SETTING_TEXT_SIZE - 1);
	memcpy(field, value.at, value.len);
	field[value.len] = '\0';
	for (char *at = field; setting->kind == NAME && *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return 0;
}

static int set(struct settings *settings, const struct setting *setting, struct word value)
{
	void *field = (char *)settings + setting->offset;
	switch (setting->kind) {
	case CHOICE:
		return set_choice(setting, field, value);
	case SWITCH:
		return set_switch(setting, field, value);
	case INTEGER:
	case NUMBER:
	case BYTES:
	case TIME:
		return set_number(setting, field, value);
	default:
		return set_text(setting, field, value);
	}
}

static struct word read_until(const char **text, const char *stops)
{
	struct word word = {*text, strcspn(*text, stops)};
	*text += word.len;
	return word;
}

/* Extends @value over the next word if that is its unit, as in "64 MiB". */
static void take_unit(const char **text, const struct setting *setting, struct word *value)
{
	const char *rest = *text + strspn(*text, SPACES);
	read_until(&rest, SEPARATORS);
	struct word longer = {value->at, (size_t)(rest - value->at)};
	if (read_number(setting, longer, &(uint64_t){0})) {
		*value = longer;
		*text = rest;
	}
}

static int parse_value(const char **text, const struct setting *setting, struct word *value)
{
	const char *key = setting->key;
	const char quote[] = {**text, '\0'};
	if (*quote != '"' && *quote != '\'') {
		*value = read_until(text, SEPARATORS);
		take_unit(text, setting, value);
		return 0;
	}
	++*text;
	*value = read_until(text, quote);
	if (!**text)
		return fail(-EINVAL, "the value of %s lacks its closing quote", key);
	++*text;
	if (**text && !strchr(SEPARATORS, **text))
		return fail(-EINVAL, "the value of %s continues after its closing quote", key);
	return 0;
}

static const struct setting *find(struct word key)
{
	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (word_is(key, word_of(known[i].key)))
			return &known[i];
	return NULL;
}

/* Whether "key=" is followed by the next pair, not by its own value. */
static bool starts_pair(const char *text)
{
	return find(read_until(&text, SEPARATORS "=")) && text[strspn(text, SPACES)] == '=';
}

/* Whether an unknown @key, which @rest follows, is more likely a typing error than part of a
 * secret. */
static bool looks_like_pair(struct word key, const char *rest)
{
	bool one_case = strspn(key.at, "abcdefghijklmnopqrstuvwxyz_-") == key.len ||
			strspn(key.at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_-") == key.len;
	return one_case && rest[0] == '=' && !strchr("=,", rest[1]);
}

static int fail_unknown(struct word key)
{
	char keys[ERROR_TEXT_SIZE] = "";
	for (size_t i = 0, used = 0; i < COUNT_OF(known) && used < sizeof keys; i++)
		used += (size_t)snprintf(keys + used, sizeof keys - used, " %s", known[i].key);
	return fail(-EINVAL, "unknown setting '%.*s'; there are:%s", SHOWN(key), keys);
}

static int parse_pair(struct settings *settings, const char **text)
{
	struct word key = read_until(text, SEPARATORS "="), value;
	const struct setting *setting = find(key);
	*text += strspn(*text, SPACES);
	/* A stray word may be the rest of a secret that lacks its quotes. */
	if (!setting && settings->secret[0] && !looks_like_pair(key, *text))
		return fail(-EINVAL,
			    "a word after the secret is not a key=value pair: quote a secret "
			    "that has spaces or commas");
	if (!setting)
		return fail_unknown(key);
	size_t gap = **text == '=' ? strspn(*text + 1, SPACES) : 0;
	if (**text != '=' || (gap > 0 && starts_pair(*text + 1 + gap)))
		return fail(-EINVAL, "%s needs a value, as in %s=...", setting->key, setting->key);
	*text += 1 + gap;
	settings->from_options |= bit_of(setting);
	int rc = parse_value(text, setting, &value);
	return rc < 0 ? rc : set(settings, setting, value);
}

int settings_parse(struct settings *settings, const char *options)
{
	*settings = defaults;
	while (options && *(options += strspn(options, SEPARATORS))) {
		int rc = parse_pair(settings, &options);
		if (rc < 0)
			return rc;
	}
	return 0;
}

/* Strips spaces and quotes from an environment variable's value: env files often leave them in. A
 * secret is used unchanged. */
static struct word unquoted(const struct setting *setting, const char *text)
{
	struct word value = word_of(text);
	if (setting->offset == offsetof(struct settings, secret))
		return value;
	value = word_trimmed(value);
	if (value.len >= 2 && strchr("'\"", *value.at) && value.at[value.len - 1] == *value.at)
		value = (struct word){value.at + 1, value.len - 2};
	return value;
}

/* An empty variable counts as unset. */
static const char *variable(const char *name)
{
	const char *text = secure_getenv(name);
	return text && *text ? text : NULL;
}

enum {
	VARIABLE_SIZE = 32
};

static void name_variable(const struct setting *setting, char name[VARIABLE_SIZE])
{
	snprintf(name, VARIABLE_SIZE, VARIABLE_PREFIX "%s", setting->key);
	for (char *at = name; *at; at++)
		if (*at >= 'a' && *at <= 'z') /* not toupper, which follows the locale */
			*at = (char)(*at - 'a' + 'A');
}

/* Either variable overrides both the secret and secret_file options. */
static void drop_overridden_secret(struct settings *settings)
{
	const char *secret = variable("FABRT_SECRET"), *file = variable("FABRT_SECRET_FILE");
	if (!secret && !file)
		return;
	bool is_same =
		secret ? !strcmp(secret, settings->secret) : !strcmp(file, settings->secret_file);
	if ((settings->secret[0] || settings->secret_file[0]) && !is_same)
		settings->secret_overridden_by = secret ? "FABRT_SECRET" : "FABRT_SECRET_FILE";
	settings->secret[0] = settings->secret_file[0] = '\0';
	settings->from_environment |=
		bit_of(find(word_of("secret"))) | bit_of(find(word_of("secret_file")));
}

/* A program that asks for progress=thread may call fabrt from several threads. */
static bool may_be_overridden(const struct settings *settings, const struct setting *setting)
{
	return !setting->has_no_variable &&
	       (setting->offset != offsetof(struct settings, progress) ||
		settings->progress != PROGRESS_THREAD);
}

static int apply_environment(struct settings *settings)
{
	drop_overridden_secret(settings);
	for (const struct setting *setting = known; setting < known + COUNT_OF(known); setting++) {
		char name[VARIABLE_SIZE];
		name_variable(setting, name);
		const char *text = may_be_overridden(settings, setting) ? variable(name) : NULL;
		if (!text)
			continue;
		settings->from_environment |= bit_of(setting);
		if (set(settings, setting, unquoted(setting, text)) < 0)
			return fail(-EINVAL, "%s: %s", name, error_text());
	}
	return 0;
}

/* Reads the file into settings->secret. Returns its length without the line ending. */
static int read_secret_file(struct settings *settings)
{
	const char *path = settings->secret_file;
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return fail_errno("cannot open secret_file %s", path);
	size_t len = 0;
	ssize_t got;
	do {
		got = read(fd, settings->secret + len, sizeof settings->secret - len);
		len += got > 0 ? (size_t)got : 0;
	} while (got > 0 || (got < 0 && errno == EINTR));
	int rc = got < 0 ? fail_errno("cannot read secret_file %s", path) : 0;
	close(fd);
	if (rc < 0)
		return rc;
	bool too_long = len == sizeof settings->secret;
	while (len > 0 && (settings->secret[len - 1] == '\n' || settings->secret[len - 1] == '\r'))
		len--;
	if (len == 0 || len >= SETTING_TEXT_SIZE || too_long)
		return fail(-EINVAL, "secret_file %s must hold 1 to %d bytes", path,
			    SETTING_TEXT_SIZE - 1);
	return (int)len;
}

static bool starts_with(struct word word, const char *start)
{
	return word.len >= strlen(start) && memcmp(word.at, start, strlen(start)) == 0;
}

/* An editor or a paste adds these bytes unseen. They count, like all others. */
static const char *hint_for(struct word secret)
{
	if (starts_with(secret, "\xef\xbb\xbf") || starts_with(secret, "\xff\xfe") ||
	    starts_with(secret, "\xfe\xff"))
		return "; this side's secret starts with a byte-order mark";
	if (word_trimmed(secret).len < secret.len)
		return "; this side's secret starts or ends with white space";
	return "";
}

/* Without a secret, the key is derived from the empty string, so the handshake is the same. */
static int derive_key(struct settings *settings)
{
	if (settings->secret[0] && settings->secret_file[0])
		return fail(-EINVAL, "secret and secret_file are both set: choose one");
	int len = settings->secret_file[0] ? read_secret_file(settings)
					   : (int)strlen(settings->secret);
	if (len < 0)
		return len;
	settings->has_secret = len > 0;
	settings->secret_hint = hint_for((struct word){settings->secret, (size_t)len});
	crypto_generichash(settings->secret_key, sizeof settings->secret_key,
			   (const unsigned char *)settings->secret, (size_t)len, NULL, 0);
	return 0;
}

int settings_load(struct settings *settings, const char *options)
{
	void (*log_fn)(void *arg, int level, const char *line) = settings->log_fn;
	void *log_arg = settings->log_arg;
	int rc = settings_parse(settings, options);
	settings->log_fn = log_fn;
	settings->log_arg = log_arg;
	if (rc == 0 && settings->env)
		rc = apply_environment(settings);
	if (rc == 0)
		rc = derive_key(settings);
	sodium_memzero(settings->secret, sizeof settings->secret);
	return rc;
}

/* ---- Reporting ---- */

static void format_number(const struct setting *setting, uint64_t number, char *text, size_t size)
{
	static const char *const units[] = {"", "KiB", "MiB", "GiB"};
	size_t unit = 0;
	for (; setting->kind == BYTES && number % KIB == 0 && unit + 1 < COUNT_OF(units); unit++)
		number /= KIB;
	if (setting->kind == CHOICE || (setting->choices && number == 0))
		snprintf(text, size, "%.*s", SHOWN(choice_at(setting->choices, number)));
	else
		snprintf(text, size, "%" PRIu64 "%s", number, units[unit]);
}

void settings_each(const struct settings *settings, setting_fn fn, void *arg)
{
	for (const struct setting *setting = known; setting < known + COUNT_OF(known); setting++) {
		const void *field = (const char *)settings + setting->offset;
		char number[32];
		const char *value = field;
		if (field == settings->secret) {
			value = settings->has_secret && !settings->secret_file[0] ? "(withheld)"
										  : "";
		} else if (setting->kind != TEXT && setting->kind != NAME) {
			format_number(setting, *(const uint64_t *)field, number, sizeof number);
			value = number;
		}
		fn(arg, setting->key, value,
		   settings->from_environment & bit_of(setting) ? "environment"
		   : settings->from_options & bit_of(setting)	? "options"
								: "default");
	}
}

int settings_check_variable(const struct settings *settings, const char *name)
{
	for (const struct setting *setting = known; setting < known + COUNT_OF(known); setting++) {
		char own[VARIABLE_SIZE];
		name_variable(setting, own);
		if (setting->has_no_variable || strcmp(name, own) != 0)
			continue;
		return settings->env ? 0 : fail(-ECANCELED, "the settings have env=0");
	}
	return fail(-ENOENT, "fabrt reads no such variable");
}
