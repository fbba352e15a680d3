#include "runtime/settings.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "runtime/error.h"

#define SPACES " \t\r\n\v\f"
#define SEPARATORS SPACES ","

enum setting_kind {
	TEXT,
	NAME,
	CHOICE,
	SWITCH,
	NUMBER,
	BYTES
};

struct setting {
	const char *key;
	size_t offset;
	enum setting_kind kind;
	const char *choices; /* in their enum's order; for a NUMBER, a word that means 0 */
	uint64_t min, max;
};

#define FIELD(name) .key = #name, .offset = offsetof(struct settings, name)

static const struct setting known[] = {
	{FIELD(provider), .kind = NAME},
	{FIELD(endpoint), .kind = CHOICE, .choices = "auto, msg, rdm"},
	{FIELD(nics), .kind = TEXT},
	{FIELD(rails), .kind = NUMBER, .min = 1, .max = MAX_RAILS},
	{FIELD(rail_port), .kind = NUMBER, .choices = "any", .max = UINT16_MAX},
	{FIELD(vni), .kind = NUMBER, .choices = "auto", .min = 1, .max = UINT16_MAX},
	{FIELD(reuse_port), .kind = SWITCH},
	{FIELD(rma), .kind = CHOICE, .choices = "auto, native, emulated"},
	{FIELD(mem_kind), .kind = CHOICE, .choices = "auto, cuda, gaudi"},
	{FIELD(reactor), .kind = CHOICE, .choices = "auto, io_uring, epoll"},
	{FIELD(progress), .kind = CHOICE, .choices = "caller, thread"},
	{FIELD(spin_us), .kind = NUMBER, .max = UINT32_MAX},
	{FIELD(max_poll_us), .kind = NUMBER, .min = 1, .max = 1000000},
	{FIELD(peer_timeout_ms), .kind = NUMBER, .min = 1, .max = UINT32_MAX},
	{FIELD(secret), .kind = TEXT},
	{FIELD(secret_file), .kind = TEXT},
	{FIELD(allow_anyone), .kind = SWITCH},
	{FIELD(queue_ops), .kind = NUMBER, .min = 1, .max = 1 << 24},
	{FIELD(queue_bytes), .kind = BYTES, .min = 1, .max = UINT64_C(1) << 40},
	{FIELD(buffer_bytes), .kind = BYTES, .min = 1, .max = UINT64_C(1) << 40},
	{FIELD(max_requests), .kind = NUMBER, .min = 1, .max = 1 << 24},
	{FIELD(max_peers), .kind = NUMBER, .min = 1, .max = 1 << 24},
	{FIELD(log), .kind = CHOICE, .choices = "off, warn, info, debug"},
};

static const struct settings defaults = {
	.provider = "auto",
	.spin_us = 100,
	.max_poll_us = 5000,
	.peer_timeout_ms = 10000,
	.queue_ops = 65536,
	.queue_bytes = 64 * MIB,
	.buffer_bytes = 1024 * MIB,
	.max_requests = 65536,
	.max_peers = 4096,
};

/* Part of a string. */
struct word {
	const char *at;
	size_t len;
};

#define SHOWN(word) (int)min_u64((word).len, 64), (word).at

static bool word_is(struct word word, const char *text, size_t len)
{
	return word.len == len && strncasecmp(word.at, text, len) == 0;
}

/* Returns the index of @word in a list such as "a, b, c", or -1. */
static int index_in(const char *list, struct word word)
{
	for (int index = 0; *list; index++) {
		size_t len = strcspn(list, ",");
		if (word_is(word, list, len))
			return index;
		list += len + strspn(list + len, ", ");
	}
	return -1;
}

static int set_choice(const struct setting *setting, uint64_t *field, struct word value)
{
	int index = index_in(setting->choices, value);
	if (index < 0)
		return fail(-EINVAL, "%s is '%.*s', but must be one of %s", setting->key,
			    SHOWN(value), setting->choices);
	*field = (uint64_t)index;
	return 0;
}

static int set_switch(const struct setting *setting, uint64_t *field, struct word value)
{
	int index = index_in("0, 1, false, true, no, yes, off, on", value);
	if (index < 0)
		return fail(-EINVAL, "%s is '%.*s', but must be 0 or 1", setting->key,
			    SHOWN(value));
	*field = (uint64_t)index % 2;
	return 0;
}

/* Applies a suffix such as K or MiB. */
static bool scale(uint64_t *number, struct word suffix)
{
	int index = index_in("K, KiB, M, MiB, G, GiB", suffix);
	return index >= 0 &&
	       !__builtin_mul_overflow(*number, UINT64_C(1) << 10 * (index / 2 + 1), number);
}

static bool read_number(struct word value, bool may_scale, uint64_t *number)
{
	size_t digits = 0;
	for (*number = 0; digits < value.len && isdigit((unsigned char)value.at[digits]); digits++)
		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, value.at[digits] - '0', number))
			return false;
	struct word suffix = {value.at + digits, value.len - digits};
	return digits > 0 && (suffix.len == 0 || (may_scale && scale(number, suffix)));
}

static int set_number(const struct setting *setting, uint64_t *field, struct word value)
{
	bool bytes = setting->kind == BYTES;
	*field = 0;
	if (setting->choices && index_in(setting->choices, value) == 0)
		return 0;
	if (read_number(value, bytes, field) && *field >= setting->min && *field <= setting->max)
		return 0;
	return fail(-EINVAL,
		    "%s is '%.*s', but must be a whole number from %" PRIu64 " to %" PRIu64 "%s",
		    setting->key, SHOWN(value), setting->min, setting->max,
		    bytes ? ", which may end in KiB, MiB or GiB" : "");
}

/* Never quotes the value, which may be the secret. */
static int set_text(const struct setting *setting, char *field, struct word value)
{
	if (value.len == 0 || value.len >= SETTING_TEXT_SIZE)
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
	case NUMBER:
	case BYTES:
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

static int parse_value(const char **text, const char *key, struct word *value)
{
	const char quote[] = {**text, '\0'};
	if (*quote != '"' && *quote != '\'') {
		*value = read_until(text, SEPARATORS);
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
		if (word_is(key, known[i].key, strlen(known[i].key)))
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
	int rc = parse_value(text, setting->key, &value);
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
	struct word value = {text, strlen(text)};
	if (setting->offset == offsetof(struct settings, secret))
		return value;
	size_t lead = strspn(text, SPACES);
	value = (struct word){text + lead, value.len - lead};
	while (value.len > 0 && strchr(SPACES, value.at[value.len - 1]))
		value.len--;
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

static int apply_environment(struct settings *settings)
{
	/* Either of these variables overrides both the secret and secret_file options. */
	if (variable("FABRT_SECRET") || variable("FABRT_SECRET_FILE"))
		settings->secret[0] = settings->secret_file[0] = '\0';
	for (size_t i = 0; i < COUNT_OF(known); i++) {
		char name[32];
		snprintf(name, sizeof name, "FABRT_%s", known[i].key);
		for (char *at = name; *at; at++)
			if (*at >= 'a' && *at <= 'z') /* not toupper, which follows the locale */
				*at = (char)(*at - 'a' + 'A');
		const char *text = variable(name);
		if (text && set(settings, &known[i], unquoted(&known[i], text)) < 0)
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
	crypto_generichash(settings->secret_key, sizeof settings->secret_key,
			   (const unsigned char *)settings->secret, (size_t)len, NULL, 0);
	return 0;
}

int settings_load(struct settings *settings, const char *options)
{
	int rc = settings_parse(settings, options);
	if (rc == 0)
		rc = apply_environment(settings);
	if (rc == 0)
		rc = derive_key(settings);
	sodium_memzero(settings->secret, sizeof settings->secret);
	return rc;
}
