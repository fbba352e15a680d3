#include "events.h"

#include "rig.h"

static size_t count_of(const struct journal *journal, int kind, unsigned rail)
{
	size_t count = 0;

	for (size_t i = 0; i < journal->length; i++)
		count += journal->items[i].kind == kind && journal->items[i].value == rail;
	return count;
}

size_t count_rail_events(const struct journal *journal)
{
	return journal_count(journal, FABRT_EVENT_RAIL_DOWN) +
	       journal_count(journal, FABRT_EVENT_RAIL_UP);
}

static void assert_no_loss(const struct journal *journal)
{
	assert_equal(journal_count(journal, FABRT_EVENT_PEER_DOWN), 0);
	assert_equal(journal_count(journal, FABRT_EVENT_ERROR), 0);
}

void assert_uneventful(void)
{
	assert_equal(count_rail_events(pair.events), 0);
	assert_equal(count_rail_events(pair.target_journal), 0);
	assert_no_loss(pair.events);
	assert_no_loss(pair.target_journal);
}

static bool says_down(const struct journal *journal, unsigned rail)
{
	size_t ups = count_of(journal, FABRT_EVENT_RAIL_UP, rail);

	return count_of(journal, FABRT_EVENT_RAIL_DOWN, rail) > ups;
}

bool rail_is_up(unsigned rail)
{
	return !says_down(pair.events, rail) && !says_down(pair.target_journal, rail);
}

void await_rail_down(unsigned rail)
{
	turn_until(count_of(pair.events, FABRT_EVENT_RAIL_DOWN, rail) > 0);
	turn_until(count_of(pair.target_journal, FABRT_EVENT_RAIL_DOWN, rail) > 0);
}

void await_rail_up(unsigned rail)
{
	turn_until(rail_is_up(rail));
}

size_t count_outages(unsigned rail)
{
	return count_of(pair.events, FABRT_EVENT_RAIL_DOWN, rail);
}

static void assert_alternate(const struct journal *journal)
{
	fabrt_peer_t peer = await_item(journal, FABRT_EVENT_PEER_UP, 0)->peer;
	bool is_down[STRICT_MAX_NICS] = {0};

	for (size_t i = 0; i < journal->length; i++) {
		const struct journal_item *item = &journal->items[i];
		bool goes_down = item->kind == FABRT_EVENT_RAIL_DOWN;

		if (!goes_down && item->kind != FABRT_EVENT_RAIL_UP)
			continue;
		assert_equal(item->peer.id, peer.id);
		assert_at_most(item->value, STRICT_MAX_NICS - 1);
		assert_equal(is_down[item->value], !goes_down);
		assert_equal(item->status < 0, goes_down);
		assert_equal(item->has_detail, goes_down);
		is_down[item->value] = goes_down;
	}
	assert_no_loss(journal);
}

void assert_rail_events_alternate(void)
{
	assert_alternate(pair.events);
	assert_alternate(pair.target_journal);
}

static struct outcome *write_to_stopped_target(void)
{
	struct outcome *wrote;

	warm_up();
	target_stop(pair.target);
	wrote = start_write(pattern_new(LARGE, 1), LARGE, pair.key, 0);
	turn(0);
	return wrote;
}

static void assert_only_the_peer_goes_down(struct outcome *wrote, int status)
{
	assert_ends(wrote, status);
	assert_status(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, status);
	assert_equal(count_rail_events(pair.events), 0);
}

void assert_death_is_no_rails_failure(void)
{
	struct outcome *wrote = write_to_stopped_target();

	target_kill(pair.target);
	assert_only_the_peer_goes_down(wrote, -ECONNRESET);
}

void assert_stop_is_no_rails_failure(void)
{
	struct outcome *wrote = write_to_stopped_target();

	/* Waits for longer than the timeout of a silent link. */
	assert_ok(fabrt_peer_watch(pair.rt, pair.peer, 2000));
	assert_only_the_peer_goes_down(wrote, -EHOSTDOWN);
}
