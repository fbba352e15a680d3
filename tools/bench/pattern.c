#include "pattern.h"

void pattern_fill(unsigned char *to, size_t len, uint64_t seed)
{
	uint64_t word;

	for (; len >= sizeof word; to += sizeof word, len -= sizeof word) {
		word = htole64(random_next(&seed));
		memcpy(to, &word, sizeof word);
	}
	word = htole64(random_next(&seed));
	memcpy(to, &word, len);
}

/* This step is invertible, so later equal words cannot cancel an earlier difference. */
static uint64_t absorb(uint64_t digest, uint64_t word)
{
	digest = (digest ^ le64toh(word)) * 0x9e3779b97f4a7c15U;
	return digest ^ digest >> 29;
}

uint64_t pattern_digest(const unsigned char *from, size_t len)
{
	uint64_t digest = len;
	uint64_t word;

	for (; len >= sizeof word; from += sizeof word, len -= sizeof word) {
		memcpy(&word, from, sizeof word);
		digest = absorb(digest, word);
	}
	word = 0;
	memcpy(&word, from, len);
	return absorb(digest, word);
}

bool pattern_holds(const unsigned char *buffer, unsigned char *pattern, size_t len, uint64_t number)
{
	stamp_put(pattern, len, number);
	return len == 0 || memcmp(buffer, pattern, len) == 0;
}
