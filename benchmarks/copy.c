/* Measures memcpy between two allocations of fabrt_alloc, on one core. That is the limit for
 * `fabrt bench --memory allocated` on one host, and scripts/compare compares the two.
 *
 * As in `fabrt bench`, each buffer is copied to the same offset in the other allocation, and the
 * buffers are visited again and again in one shuffled order. */
#include <fabrt/fabrt.h>
#include <stdio.h>
#include <string.h>

#include "../tools/bench/pattern.h"
#include "baseline/harness.h"

struct copies {
	unsigned char *from;
	unsigned char *to;
	size_t size;
	size_t count;
	size_t *offsets;
};

static unsigned char *allocate_region(fabrt_t *rt, size_t len)
{
	fabrt_mem_t mem;
	void *addr;

	if (fabrt_alloc(rt, len, FABRT_REMOTE_READ | FABRT_REMOTE_WRITE, &addr, &mem) < 0)
		die("%s", fabrt_error());
	return addr;
}

static size_t *shuffled_offsets(size_t count, size_t size)
{
	size_t *offsets = allocate(count, sizeof *offsets);
	uint64_t random = 0;

	for (size_t i = 0; i < count; i++) {
		size_t index = random_next(&random) % (i + 1);

		offsets[i] = offsets[index];
		offsets[index] = i * size;
	}
	return offsets;
}

static double time_copies(const struct copies *copies, uint64_t duration_ns)
{
	uint64_t started = now_ns();
	uint64_t passes = 0;

	do {
		for (size_t i = 0; i < copies->count; i++)
			memcpy(copies->to + copies->offsets[i], copies->from + copies->offsets[i],
			       copies->size);
		passes++;
	} while (now_ns() - started < duration_ns);
	return per_second(passes * copies->count, now_ns() - started);
}

int main(int argc, char **argv)
{
	fabrt_t *rt;

	if (argc != 4)
		die("usage: copy BYTES BUFFERS MILLISECONDS");
	struct copies copies = {.size = parse_number(argv[1]), .count = parse_number(argv[2])};
	uint64_t duration_ns = parse_number(argv[3]) * NS_PER_MS;
	size_t len = copies.size * copies.count;

	pin_client();
	if (fabrt_open(&rt, "provider=local") < 0)
		die("%s", fabrt_error());
	copies.from = allocate_region(rt, len);
	copies.to = allocate_region(rt, len);
	copies.offsets = shuffled_offsets(copies.count, copies.size);
	pattern_fill(copies.from, len, 1);

	time_copies(&copies, duration_ns / WARMUP_DIVISOR);
	double rate = time_copies(&copies, duration_ns);
	if (memcmp(copies.to, copies.from, len) != 0)
		die("the copies left wrong data");
	printf("{\"ops_per_second\":%.3f}\n", rate);
	return fabrt_close(rt) < 0;
}
