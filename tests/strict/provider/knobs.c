#include "knobs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "../strict.h"

static uint64_t number(const char *name, uint64_t otherwise, uint64_t most)
{
	const char *text = getenv(name);
	if (!text || !*text)
		return otherwise;
	char *end;
	uint64_t value = strtoull(text, &end, 0);
	if (*end || value > most)
		fatal("%s must be a number up to %" PRIu64 ", not \"%s\"", name, most, text);
	return value;
}

struct knobs knobs_read(void)
{
	return (struct knobs){
		.nics = (unsigned)number("STRICT_NICS", 2, STRICT_MOST_NICS),
		.queue = number("STRICT_QUEUE", 64, 65536),
		.seed = number("STRICT_SEED", 1, UINT64_MAX),
		.eagain_percent = number("STRICT_EAGAIN", 5, 100),
		.errors_per_million = number("STRICT_ERRORS", 0, 1000000),
		.give_up = number("STRICT_GIVE_UP_MS", 3000, UINT32_MAX) * MILLISECOND,
		.jitter = number("STRICT_JITTER_US", 200, UINT32_MAX) * MICROSECOND,
		.linger = number("STRICT_LINGER_US", 2000, UINT32_MAX) * MICROSECOND,
		.emulated_rma = number("STRICT_EMULATED_RMA", 0, 1),
		.board = getenv("STRICT_BOARD"),
	};
}
