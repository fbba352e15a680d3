#include "traffic.h"

#include "events.h"
#include "rig.h"

enum {
	STEPS = 32,
};

/* In the target's memory: what it writes back, a striped range, a range of pages, and a sum. */
#define BACK (512 * KIB)
#define STRIPED MIB
#define PAGED (STEPS * PAGE)
#define WRITTEN (STRIPED + PAGED)
#define SUM_AT (BACK + WRITTEN)

struct step {
	struct outcome *sent, *added, *wrote;
};

struct traffic {
	uint64_t rounds;
	uint8_t *source, *fetched, *written_back;
	struct transfer back;
	uint64_t numbers[STEPS];
	struct step steps[STEPS];
	struct outcome *wrote, *read, *asked;
};

struct traffic *traffic_new(void)
{
	struct traffic *traffic = buffer_new(sizeof(*traffic));

	traffic->source = registered_pattern(WRITTEN, 0);
	traffic->fetched = registered_pattern(WRITTEN, 0);
	traffic->written_back = buffer_new(BACK);
	traffic->back.key = register_local(traffic->written_back, BACK, ALL_RIGHTS).key;
	traffic->back.len = BACK;
	return traffic;
}

static void start_step(struct traffic *traffic, size_t index)
{
	static const fabrt_atomic_t add = {.kind = FABRT_ATOMIC_ADD, .width = 8, .operand = 1};
	struct step *step = &traffic->steps[index];
	size_t at = STRIPED + index * PAGE;

	traffic->numbers[index] = traffic->rounds * STEPS + index;
	step->sent = start_send(METHOD_NOTE, &traffic->numbers[index], sizeof(uint64_t));
	step->added = outcome_new();
	assert_ok(fabrt_atomic(pair.rt, pair.peer, &add, pair.key, SUM_AT, &step->added->op));
	step->wrote = start_write(traffic->source + at, PAGE, pair.key, BACK + at);
}

void traffic_start(struct traffic *traffic)
{
	pattern_fill(traffic->source, WRITTEN, next_moment());
	pattern_fill(pair.target_memory, BACK, next_moment());
	traffic->asked = start_call(METHOD_WRITE_BACK, &traffic->back, sizeof(traffic->back));
	traffic->wrote = outcome_with(FABRT_NOTIFY);
	assert_ok(fabrt_write(pair.rt, pair.peer, traffic->source, STRIPED, pair.key, BACK,
			      &traffic->wrote->op));
	for (size_t i = 0; i < STEPS; i++)
		start_step(traffic, i);
	traffic->read = outcome_with(FABRT_FENCE);
	assert_ok(fabrt_read(pair.rt, pair.peer, traffic->fetched, WRITTEN, pair.key, BACK,
			     &traffic->read->op));
}

void traffic_finish(struct traffic *traffic)
{
	for (size_t i = 0; i < STEPS; i++) {
		const struct step *step = &traffic->steps[i];

		assert_ends(step->sent, 0);
		assert_ends(step->wrote, 0);
		assert_ends(step->added, 0);
		assert_equal(step->added->result.value, traffic->numbers[i]);
	}
	assert_ends(traffic->wrote, 0);
	assert_ends(traffic->read, 0);
	assert_bytes(traffic->fetched, traffic->source, WRITTEN);
	assert_ends(traffic->asked, 0);
	assert_ok(-(int)traffic->asked->result.value);
	traffic->rounds++;
	assert_traffic_counts_once(traffic);
}

void traffic_run(struct traffic *traffic)
{
	traffic_start(traffic);
	traffic_finish(traffic);
}

static void assert_notes_count_up_to(uint64_t count)
{
	const struct journal *journal = pair.target_journal;
	uint64_t next = 0;

	for (size_t i = 0; i < journal->length; i++) {
		if (journal->items[i].kind != ITEM_MESSAGE)
			continue;
		assert_equal(journal->items[i].value, next);
		next++;
	}
	assert_equal(next, count);
}

void assert_traffic_counts_once(const struct traffic *traffic)
{
	uint64_t sum;

	memcpy(&sum, pair.target_memory + SUM_AT, sizeof(sum));
	assert_equal(sum, traffic->rounds * STEPS);
	assert_notes_count_up_to(traffic->rounds * STEPS);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_NOTIFY), traffic->rounds);
	assert_bytes(pair.target_memory + BACK, traffic->source, WRITTEN);
	assert_bytes(traffic->written_back, pair.target_memory, BACK);
}

/* A link that came up while its NIC was failing may still have a failure to report. */
static bool carries_a_round(struct traffic *traffic, unsigned rail)
{
	uint64_t before = rail_counter(rail, "tx_bytes");

	await_rail_up(rail);
	assert_traffic_counts_once(traffic);
	traffic_run(traffic);
	return rail_is_up(rail) && rail_counter(rail, "tx_bytes") - before >= PAGED / 2;
}

void assert_rejoins(struct traffic *traffic, unsigned rail)
{
	turn_until(carries_a_round(traffic, rail));
	assert_rail_events_alternate();
}
