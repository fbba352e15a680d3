#include "model/slice.h"

#include <string.h>

#include "core/arena.h"
#include "core/report.h"
#include "model/pattern.h"

void slice_init(struct slice *slice, enum slice_role role, size_t len, const uint8_t *pattern)
{
	*slice = (struct slice){.role = role, .len = len, .pattern = pattern};
}

void slice_lend(struct slice *slice, uint8_t *bytes)
{
	slice->bytes = bytes;
	slice->is_lent = slice->len > 0;
	arena_cure(bytes, slice->len);
	if (slice->role == SLICE_SOURCE)
		memcpy(bytes, slice->pattern, slice->len);
	else
		memset(bytes, slice->role == SLICE_SINK ? BLANK : 0, slice->len);
}

static bool holds_pattern(const struct slice *slice)
{
	return memcmp(slice->bytes, slice->pattern, slice->len) == 0;
}

static enum landing check_landing(const struct slice *slice)
{
	if (holds_pattern(slice))
		return LANDED_ALL;
	if (bytes_all_are(slice->bytes, slice->len, BLANK))
		return LANDED_NONE;
	for (size_t i = 0; i < slice->len; i++)
		CHECK(slice->bytes[i] == BLANK || slice->bytes[i] == slice->pattern[i],
		      "byte %zu of %zu has landed as 0x%02x, not 0x%02x", i, slice->len,
		      slice->bytes[i], slice->pattern[i]);
	return LANDED_PART;
}

void slice_take_back(struct slice *slice)
{
	if (!slice->is_lent)
		return;
	if (slice->role == SLICE_SOURCE)
		CHECK(holds_pattern(slice), "the source of a transfer has changed");
	else if (slice->role == SLICE_SINK)
		slice->landing = check_landing(slice);
	else
		slice->word = slice_word(slice);
	slice->is_lent = false;
	arena_poison(slice->bytes, slice->len);
}

bool slice_is_touched(const struct slice *slice)
{
	if (!slice->is_lent)
		return slice->landing != LANDED_NONE;
	return slice->bytes[0] != BLANK || slice->bytes[slice->len - 1] != BLANK;
}

bool slice_is_filled(const struct slice *slice)
{
	if (!slice->is_lent)
		return slice->len == 0 || slice->landing == LANDED_ALL;
	return holds_pattern(slice);
}

uint64_t slice_word(const struct slice *slice)
{
	if (!slice->is_lent)
		return slice->word;
	const void *word = slice->bytes;
	return slice->len == sizeof(uint32_t) ? *(const uint32_t *)word : *(const uint64_t *)word;
}
