#include "model/buffer.h"

#include <string.h>

#include "core/arena.h"
#include "core/config.h"
#include "core/report.h"
#include "core/rng.h"

static uint8_t pattern_bytes[MAX_LENGTH + 64 * KIB];

void patterns_make(void)
{
	rng_seed(0);
	for (size_t i = 0; i < sizeof pattern_bytes; i++)
		do
			pattern_bytes[i] = (uint8_t)rng_next();
		while (pattern_bytes[i] == POISON || pattern_bytes[i] == BLANK);
}

const uint8_t *pattern_pick(void)
{
	return pattern_bytes + rng_below(sizeof pattern_bytes - MAX_LENGTH);
}

/* ---- Buffers ---- */

void buffer_init(struct buffer *buffer, enum buffer_role role, size_t len, const uint8_t *pattern)
{
	*buffer = (struct buffer){.role = role, .len = len, .pattern = pattern};
}

void buffer_hand_over(struct buffer *buffer, uint8_t *bytes)
{
	buffer->bytes = bytes;
	buffer->is_in_use = buffer->len > 0;
	arena_unpoison(bytes, buffer->len);
	if (buffer->role == BUFFER_SOURCE)
		memcpy(bytes, buffer->pattern, buffer->len);
	else
		memset(bytes, buffer->role == BUFFER_SINK ? BLANK : 0, buffer->len);
}

static bool holds_pattern(const struct buffer *buffer)
{
	return memcmp(buffer->bytes, buffer->pattern, buffer->len) == 0;
}

static enum landing check_landing(const struct buffer *buffer)
{
	if (holds_pattern(buffer))
		return LANDED_ALL;
	if (bytes_all_are(buffer->bytes, buffer->len, BLANK))
		return LANDED_NONE;
	for (size_t i = 0; i < buffer->len; i++)
		CHECK(buffer->bytes[i] == BLANK || buffer->bytes[i] == buffer->pattern[i],
		      "byte %zu of %zu has landed as 0x%02x, not 0x%02x", i, buffer->len,
		      buffer->bytes[i], buffer->pattern[i]);
	return LANDED_PART;
}

void buffer_reclaim(struct buffer *buffer)
{
	if (!buffer->is_in_use)
		return;
	if (buffer->role == BUFFER_SOURCE)
		CHECK(holds_pattern(buffer), "the source of a transfer has changed");
	else if (buffer->role == BUFFER_SINK)
		buffer->landing = check_landing(buffer);
	else
		buffer->word = buffer_word(buffer);
	buffer->is_in_use = false;
	arena_poison(buffer->bytes, buffer->len);
}

bool buffer_is_touched(const struct buffer *buffer)
{
	if (!buffer->is_in_use)
		return buffer->landing != LANDED_NONE;
	return buffer->bytes[0] != BLANK || buffer->bytes[buffer->len - 1] != BLANK;
}

bool buffer_is_filled(const struct buffer *buffer)
{
	if (!buffer->is_in_use)
		return buffer->len == 0 || buffer->landing == LANDED_ALL;
	return holds_pattern(buffer);
}

uint64_t buffer_word(const struct buffer *buffer)
{
	if (!buffer->is_in_use)
		return buffer->word;
	const void *word = buffer->bytes;
	return buffer->len == sizeof(uint32_t) ? *(const uint32_t *)word : *(const uint64_t *)word;
}
