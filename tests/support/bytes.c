#include "bytes.h"

#include <string.h>
#include <sys/mman.h>

/* SplitMix64. */
uint64_t random_next(uint64_t *state)
{
	uint64_t mixed = (*state += 0x9e3779b97f4a7c15);

	mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
	return mixed ^ (mixed >> 31);
}

static uint64_t odd_bytes(uint64_t *state)
{
	return random_next(state) | 0x0101010101010101;
}

void pattern_fill(void *to, size_t len, uint64_t seed)
{
	uint8_t *at = to;
	uint64_t word;

	for (; len >= sizeof(word); at += sizeof(word), len -= sizeof(word)) {
		word = odd_bytes(&seed);
		memcpy(at, &word, sizeof(word));
	}
	word = odd_bytes(&seed);
	memcpy(at, &word, len);
}

static uint64_t digest_add(uint64_t digest, uint64_t word)
{
	digest = (digest ^ word) * 0x9e3779b97f4a7c15;
	return digest ^ (digest >> 32);
}

uint64_t digest_of(const void *data, size_t len)
{
	const uint8_t *at = data;
	uint64_t digest = len;
	uint64_t word;

	for (; len >= sizeof(word); at += sizeof(word), len -= sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		digest = digest_add(digest, word);
	}
	for (size_t i = 0; i < len; i++)
		digest = digest_add(digest, at[i]);
	return digest;
}

bool bytes_all(const void *data, size_t len, uint8_t value)
{
	const uint8_t *bytes = data;

	return len == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, len - 1) == 0);
}

static off_t vast_file_offset(size_t offset)
{
	if (offset == 0)
		return 0;
	return (off_t)(offset < VAST_TAIL ? VAST_CHUNK : 2 * VAST_CHUNK);
}

uint8_t *vast_map(int fd)
{
	/* MAP_POPULATE is several times cheaper than a million page faults. */
	const int flags = MAP_SHARED | MAP_FIXED | MAP_POPULATE;
	uint8_t *base = mmap(NULL, VAST_LEN, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (base == MAP_FAILED)
		return NULL;
	for (size_t offset = 0; offset < VAST_LEN; offset += VAST_CHUNK) {
		if (mmap(base + offset, VAST_CHUNK, PROT_READ | PROT_WRITE, flags, fd,
			 vast_file_offset(offset)) == MAP_FAILED) {
			munmap(base, VAST_LEN);
			return NULL;
		}
	}
	return base;
}
