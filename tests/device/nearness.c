/* Which rails carry a device's transfers. */
#include <stdlib.h>

#include "../strict/strict.h"
#include "rig/pairings.h"

enum {
	RAILS = 4,
};

/* In switches.xml, the first is beside the second GPU, two more beside the first GPU, and the last
 * beside the Gaudi. */
#define NICS "0000:9c:00.0,0000:1b:00.0,0000:1c:00.0,0000:4e:00.0"

struct usage {
	uint64_t posts[RAILS]; /* with frames, which may go on any rail */
	uint64_t moves[RAILS]; /* writes and reads alone, with both sides' flushing reads */
	uint64_t writes[RAILS];
};

static struct usage usage_now(const struct strict_board *strict)
{
	struct usage usage;

	for (unsigned i = 0; i < RAILS; i++) {
		usage.posts[i] = counter(pair.rt, text_new("rail.%u.posts", i));
		usage.writes[i] = strict->nics[i].writes;
		usage.moves[i] = strict->nics[i].writes + strict->nics[i].reads;
	}
	return usage;
}

/* Makes a write and a read, and gives a bit for each rail that has moved data since `start`. */
static unsigned move_and_list_rails(const struct strict_board *strict, const struct usage *start)
{
	struct usage now;
	unsigned rails = 0;

	each_pairing(pairing) assert_moves_by(pairing, LARGE, true);
	now = usage_now(strict);
	for (unsigned i = 0; i < RAILS; i++) {
		assert_at_least(now.posts[i] - start->posts[i], now.writes[i] - start->writes[i]);
		rails |= (unsigned)(now.moves[i] > start->moves[i]) << i;
	}
	return rails;
}

/* A link opens on first use, and the other links carry its share until then. */
static void assert_uses(const struct strict_board *strict, enum kind kind, unsigned rails)
{
	const struct usage start = usage_now(strict);

	pairings_make(&kind, 1, LARGE);
	turn_until((move_and_list_rails(strict, &start) & rails) == rails);
	assert_equal(move_and_list_rails(strict, &start), rails);
}

Scenario(nearness, a_device_uses_the_nics_on_its_switch)
{
	const struct strict_board *strict = strict_board_new();

	assert_ok(setenv("HWLOC_XMLFILE", DEVICE_SOURCES "/switches.xml", 1));
	assert_ok(setenv("STRICT_NICS", "4", 1));
	assert_ok(setenv("STRICT_PCI", NICS, 1));
	sides_open();
	assert_uses(strict, CUDA, 1 << 1 | 1 << 2);
	assert_uses(strict, CUDA_SECOND_DEVICE, 1 << 0);
	if (goes_direct(GAUDI))
		assert_uses(strict, GAUDI, 1 << 3);
	assert_equal(strict->nics[0].dmabufs > 0, goes_direct(DMABUF));
}
