/* Small operations on mapped memory, which take effect inside their submit. */
#include <poll.h>

#include "owner.h"

static struct outcome *add(const struct allocation *memory, uint32_t flags)
{
	struct outcome *added = outcome_without_ticket();

	added->op.flags = flags;
	assert_ok(fabrt_atomic(pair.rt, pair.peer, &add_one, &memory->key, 0, &added->op));
	return added;
}

static struct allocation open_mapped(const char *holder_settings, size_t len)
{
	owner_open(LONG_TIMEOUT, holder_settings);
	return allocate_mapped(len);
}

Scenario(immediate, operations_report_in_a_step_and_before_a_later_flush_or_the_peers_end)
{
	struct allocation memory = open_mapped(NULL, 8 + SMALL);
	struct outcome *added[100], *flushed, *wrote = outcome_without_ticket();
	uint8_t *data = pattern_new(SMALL, 1);

	assert_ok(fabrt_peer_attach(pair.rt, pair.peer, data));
	assert_ok(fabrt_write(pair.rt, pair.peer, data, SMALL, &memory.key, 8, &wrote->op));
	for (size_t i = 0; i < LENGTH(added) - 1; i++)
		added[i] = add(&memory, i % 2 ? FABRT_FENCE : 0);
	flushed = start_flush();
	added[LENGTH(added) - 1] = add(&memory, 0);
	assert_bytes(memory.addr + 8, data, SMALL);
	assert_equal(word_in(&memory), LENGTH(added));
	assert_equal(wrote->calls, 0);
	assert_ok(fabrt_disconnect(pair.rt, pair.peer));

	const struct journal_item *down = await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
	assert_ends(wrote, 0);
	assert_equal(wrote->result.bytes, SMALL);
	assert_equal(wrote->result.peer.id, pair.peer.id);
	cr_assert_eq(wrote->result.peer_data, data);
	for (size_t i = 0; i < LENGTH(added); i++) {
		assert_ends(added[i], 0);
		assert_equal(added[i]->result.value, i);
		assert_at_most(added[i]->moment, down->moment);
		assert_at_least(added[i]->moment, i ? added[i - 1]->moment : wrote->moment);
	}
	assert_at_least(flushed->moment, added[LENGTH(added) - 2]->moment);
}

Scenario(immediate, operations_count_against_queue_ops_until_their_callbacks)
{
	struct allocation memory = open_mapped("queue_ops=4", 8);

	for (int i = 0; i < 4; i++)
		add(&memory, 0);
	assert_status(fabrt_atomic(pair.rt, pair.peer, &add_one, &memory.key, 0, never()), -EAGAIN);
	assert_equal(word_in(&memory), 4);
	await_item(pair.events, FABRT_EVENT_WRITABLE, 0);
	assert_ends(add(&memory, 0), 0);
}

static int write_byte(const struct allocation *memory, const fabrt_op_t *op)
{
	return fabrt_write(pair.rt, pair.peer, "x", 1, &memory->key, 0, op);
}

Scenario(immediate, a_full_queue_takes_a_write_only_while_no_other_awaits_its_callback)
{
	struct allocation memory = open_mapped("queue_ops=4", 8);

	for (int i = 0; i < 4; i++)
		assert_ok(write_byte(&memory, &outcome_without_ticket()->op));
	assert_status(write_byte(&memory, never()), -EAGAIN);
	await_item(pair.events, FABRT_EVENT_WRITABLE, 0);
	assert_ok(flush_now());
	for (int i = 0; i < 4; i++)
		add(&memory, 0);
	assert_ok(write_now("x", 1, &memory.key, 0));
}

Scenario(immediate, an_atomic_overtakes_no_message_atomic_or_fence)
{
	struct allocation memory = open_mapped(NULL, 8 + SMALL);
	struct allocation served = window_on(&memory, 0, 8, FABRT_REMOTE_ATOMIC);
	uint64_t count = 0;

	for (int earlier = 0; earlier < 4; earlier++) {
		for (int steps = 0; steps < 2; steps++) {
			in_case("behind operation %d, after %d steps", earlier, steps);
			if (earlier < 2)
				(earlier ? start_send : start_call)(METHOD_ECHO, NULL, 0);
			else if (earlier == 2)
				add(&served, 0);
			else
				start_write("x", 1, &served.key, 0); /* which will be refused */
			if (steps > 0)
				cr_assert_geq(fabrt_step(pair.rt, 0), 0);
			struct outcome *added = add(&memory, earlier == 3 ? FABRT_FENCE : 0);
			assert_equal(word_in(&memory), count);
			assert_ends(added, earlier == 3 ? -ECANCELED : 0);
			count += earlier == 3 ? 0 : earlier == 2 ? 2 : 1;
			assert_equal(word_in(&memory), count);
		}
	}

	in_case("behind a failure that no flush has reported");
	assert_ok(fabrt_write(pair.rt, pair.peer, "x", 1, &memory.key, 8 + SMALL, NULL));
	assert_status(await_item(pair.events, FABRT_EVENT_ERROR, 0)->status, -ERANGE);
	assert_ends(add(&memory, FABRT_FENCE), -ECANCELED);
	assert_equal(word_in(&memory), count);
}

Scenario(immediate, a_key_that_is_altered_or_revoked_does_not_find_the_mapping)
{
	struct allocation region = open_mapped(NULL, 8);
	struct allocation window = window_on(&region, 0, 8, ALL_RIGHTS);

	use_once(&window);
	for (size_t i = 0; i < sizeof(window.key.bytes); i++) {
		fabrt_key_t altered = window.key;

		in_case("byte %zu", i);
		use_once(&window);
		altered.bytes[i] ^= 0x10;
		assert_status(write_now("x", 1, &altered, 0), -EACCES);
	}
	use_once(&window);
	assert_ends(start_deregister(&window), 0);
	assert_status(write_now("x", 1, &window.key, 0), -EACCES);
	assert_equal(word_in(&region), 0);
}

Scenario(immediate, nothing_lands_once_the_owner_has_dropped_the_holder)
{
	struct allocation memory = open_mapped(NULL, 8);

	assert_ends(add(&memory, 0), 0);
	assert_ok(fabrt_disconnect(owner.rt, owner.holder));
	while (!journal_find(events_of(owner.rt), FABRT_EVENT_PEER_DOWN, 0))
		cr_assert_geq(fabrt_step(owner.rt, 100), 0);
	assert_ends(add(&memory, 0), -ECONNRESET);
	assert_equal(word_in(&memory), 1);
}

static void take_long(void *outcome, const fabrt_result_t *result)
{
	usleep(20 * 1000);
	outcome_record(outcome, result);
}

Scenario(immediate, slow_callbacks_get_a_time_slice_each_and_stay_ahead_of_a_flush)
{
	struct allocation memory = open_mapped(NULL, 8);
	struct outcome *added[3], *flushed;

	for (size_t i = 0; i < LENGTH(added); i++) {
		added[i] = outcome_without_ticket();
		added[i]->op.done = take_long;
		assert_ok(
			fabrt_atomic(pair.rt, pair.peer, &add_one, &memory.key, 0, &added[i]->op));
	}
	flushed = start_flush();
	assert_at_most(fabrt_step(pair.rt, 0), 1);
	assert_ends(flushed, 0);
	for (size_t i = 0; i < LENGTH(added); i++)
		assert_equal(added[i]->calls, 1);
}

Scenario(immediate, a_callback_makes_fabrt_fd_readable)
{
	static const char *const settings[] = {"progress=caller", "progress=thread"};

	for (size_t i = 0; i < LENGTH(settings); i++) {
		struct allocation memory = open_mapped(settings[i], 8);
		struct pollfd readable = {fabrt_fd(pair.rt), POLLIN, 0};

		while (poll(&readable, 1, 0) > 0)
			cr_assert_geq(fabrt_step(pair.rt, 0), 0);
		struct outcome *added = add(&memory, 0);
		while (added->calls == 0) {
			assert_equal(poll(&readable, 1, WAIT_TIMEOUT_MS), 1);
			cr_assert_geq(fabrt_step(pair.rt, 0), 0);
		}
	}
}
