#include "tally.h"

#include "scenario.h"

static void count(void *arg, const fabrt_result_t *result)
{
	struct tally *tally = arg;

	tally->ended++;
	if (result->status < 0) {
		tally->failed++;
		tally->last_failure = result->status;
	}
}

struct tally *tally_new(void)
{
	struct tally *tally = buffer_new(sizeof(*tally));

	tally->op = (fabrt_op_t){.done = count, .arg = tally};
	return tally;
}
