/* Flushing reads when NICs and links fail. The Gaudi is in this process, and the strict provider's
 * board has only this process's NICs. */
#include "../rails/log.h"
#include "../strict/strict.h"
#include "rig/pairings.h"

#define LEN (300 * KIB)

static struct strict_board *open_with_plain_target(void)
{
	struct strict_board *strict;
	struct target *target;

	need_dmabufs();
	target = target_spawn("127.0.0.1:0", "spin_us=0");
	strict = strict_board_new();
	side_begin();
	pair_form(runtime_open("spin_us=0 log=warn"), target);
	pair.peer = connect_now(pair.rt, target->address);
	return strict;
}

static void assert_target_writes_to(const struct mr *mr, uint64_t seed)
{
	pattern_fill(pair.target_memory, LEN, seed);
	command(METHOD_WRITE_BACK, &(struct transfer){mr->key, LEN}, sizeof(struct transfer));
	assert_bytes(mr_load(mr, 0, LEN), pair.target_memory, LEN);
}

static uint64_t reads(const struct strict_board *strict)
{
	return strict->nics[0].reads + strict->nics[1].reads;
}

/* The second region starts with nothing to flush, and no post succeeds after that. */
Scenario(flushes, follow_the_end_of_a_link_although_nothing_has_completed)
{
	const struct strict_board *strict = open_with_plain_target();
	const struct mr *first = mr_new(LOCAL, GAUDI, LEN);
	struct outcome *deregistered = outcome_new();
	uint64_t before;

	assert_target_writes_to(first, 1);
	mr_deregister(first, &deregistered->op);
	assert_ends(deregistered, 0);
	for (int i = 0; i < 20; i++)
		turn(1);
	mr_new(LOCAL, GAUDI, LEN);
	before = reads(strict);
	target_kill(pair.target);
	turn_until(reads(strict) > before);
}

static uint64_t count_failures(const char *log)
{
	uint64_t count = 0;

	for (; (log = strstr(log, "libfabric cannot read device memory")); log++)
		count++;
	return count;
}

/* The NIC then works again, so it takes writes while its reads are still put off. */
Scenario(flushes, that_fail_on_one_nic_stage_nothing_and_are_not_repeated_at_once)
{
	struct strict_board *strict = open_with_plain_target();
	uint64_t start = now_ms(), staged;
	const struct mr *mr = NULL;
	struct capture capture = capture_begin();
	const char *log;

	strict->nics[1].silent = true;
	for (int i = 0; i < 5; i++)
		mr = mr_new(LOCAL, GAUDI, LEN);
	log = capture_end(capture);
	assert_at_least(count_failures(log), 1);
	assert_at_most(count_failures(log), 1 + (now_ms() - start) / 1000);
	cr_assert_null(strstr(log, "staging"), "%s", log);

	strict->nics[1].silent = false;
	staged = boards[LOCAL]->bytes_copied;
	for (uint64_t round = 0; round < 3; round++)
		assert_target_writes_to(mr, round);
	assert_equal(boards[LOCAL]->bytes_copied, staged);
}

Scenario(flushes, that_fail_on_every_nic_stage_the_region)
{
	struct strict_board *strict = strict_board_new();
	struct capture capture;

	need_dmabufs();
	side_open("log=warn");
	strict->nics[0].failing = strict->nics[1].failing = true;
	capture = capture_begin();
	mr_new(LOCAL, GAUDI, LEN);
	assert_says(capture_end(capture), "staging a region through host memory: none of its NICs");
}
