/* What notifications and fences guarantee when the write before them fails. */
#include "fault.h"

#define NOTIFY_VALUE 77

static struct bulk *frozen_notified_write(uint32_t timeout_ms)
{
	struct bulk *bulk = bulk_new(WE_WRITE);

	bulk->outcome->op.flags = FABRT_NOTIFY;
	bulk->outcome->op.notify = NOTIFY_VALUE;
	bulk->outcome->op.timeout_ms = timeout_ms;
	pair.target->shared->watched_len = BULK;
	bulk_start_and_freeze(bulk);
	return bulk;
}

static void assert_heard_after_the_last_byte(struct bulk *bulk, int status)
{
	const struct journal_item *notification;

	assert_ends(bulk->outcome, status);
	assert_ends(start_send(METHOD_NOTE, NULL, 0), 0);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_NOTIFY), 1);
	notification = await_item(pair.target_journal, FABRT_EVENT_NOTIFY, 0);
	assert_status(notification->status, status);
	assert_equal(notification->value, NOTIFY_VALUE);
	assert_at_most(notification->moment,
		       await_item(pair.target_journal, ITEM_MESSAGE, 0)->moment);
	assert_at_most(bulk_landed(bulk), BULK - 1);
	assert_equal(notification->watched, digest_of(bulk->remote, BULK));
}

Scenario(notify, of_a_cancelled_write_comes_after_its_last_byte)
{
	struct bulk *bulk;

	pair_open_with(LONG_TIMEOUT, NULL);
	bulk = frozen_notified_write(0);
	assert_ok(fabrt_cancel(pair.rt, bulk->outcome->ticket));
	target_resume(pair.target);
	assert_heard_after_the_last_byte(bulk, -ECANCELED);
}

Scenario(notify, of_a_write_that_times_out_comes_after_its_last_byte)
{
	struct bulk *bulk;

	need_stalled_transfers();
	pair_open_with(LONG_TIMEOUT, NULL);
	bulk = frozen_notified_write(1000);
	turn_for_ms(1000 + QUIET_MS);
	target_resume(pair.target);
	assert_heard_after_the_last_byte(bulk, -ETIMEDOUT);
}

static void revoke_under(const struct bulk *bulk)
{
	struct range all = {.mem = pair.target->shared->mem};

	assert_equal(bulk->outcome->calls, 0);
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_DEREGISTER, &all, sizeof(all), NULL));
}

Scenario(notify, of_a_write_whose_key_is_revoked_comes_after_its_last_byte)
{
	struct bulk *bulk;

	need_target_to_serve();
	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	bulk = frozen_notified_write(0);
	revoke_under(bulk);
	target_resume(pair.target);
	assert_heard_after_the_last_byte(bulk, -EACCES);
}

Scenario(notify, never_claims_success_for_a_write_whose_peer_goes)
{
	const struct journal_item *down, *notification;
	struct bulk *bulk;

	pair_open_with(LONG_TIMEOUT, NULL);
	bulk = frozen_notified_write(0);
	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	assert_ends(bulk->outcome, -ECANCELED);
	target_resume(pair.target);

	down = await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
	assert_equal(down->watched, digest_of(bulk->remote, BULK));
	notification = journal_find(pair.target_journal, FABRT_EVENT_NOTIFY, 0);
	cr_assert(!notification || notification->status < 0);
}

/* A message, and a write and an atomic on the memory just past the bulk's. */
struct fences {
	struct outcome *each[3];
};

static struct fences start_fences(const fabrt_key_t *key)
{
	static const fabrt_atomic_t set = {.kind = FABRT_ATOMIC_SWAP, .width = 8, .operand = 1};
	struct fences fences;

	for (size_t i = 0; i < LENGTH(fences.each); i++)
		fences.each[i] = outcome_with(FABRT_FENCE);
	assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_NOTE, NULL, 0, &fences.each[0]->op));
	assert_ok(fabrt_write(pair.rt, pair.peer, "flag", 4, key, BULK, &fences.each[1]->op));
	assert_ok(fabrt_atomic(pair.rt, pair.peer, &set, key, BULK + 8, &fences.each[2]->op));
	return fences;
}

static void assert_surely_failed(const struct fences *fences)
{
	for (size_t i = 0; i < LENGTH(fences->each); i++) {
		cr_assert_lt(await(fences->each[i]), 0);
		assert_equal(fences->each[i]->result.in_doubt, 0);
	}
}

static void assert_no_fence_applied(void)
{
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 0);
	assert_filled(pair.target_memory + BULK, 16, 0);
}

static void assert_cancelled_behind(struct bulk *bulk, int status, const struct fences *fences)
{
	target_resume(pair.target);
	assert_ends(bulk->outcome, status);
	for (size_t i = 0; i < LENGTH(fences->each); i++)
		assert_ends(fences->each[i], -ECANCELED);
	assert_surely_failed(fences);
	assert_echoes(pair.rt, pair.peer);
	assert_no_fence_applied();
}

Scenario(fence, behind_a_write_that_is_cancelled_midway_never_applies)
{
	struct fences fences;
	struct bulk *bulk;

	pair_open_with(LONG_TIMEOUT, NULL);
	bulk = bulk_frozen(WE_WRITE);
	fences = start_fences(pair.key);
	assert_ok(fabrt_cancel(pair.rt, bulk->outcome->ticket));
	assert_cancelled_behind(bulk, -ECANCELED, &fences);
}

Scenario(fence, behind_a_write_whose_key_is_revoked_midway_never_applies)
{
	const struct registration *other;
	struct fences fences;
	struct bulk *bulk;

	need_target_to_serve();
	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	other = target_register(0, TARGET_MEMORY, ALL_RIGHTS);
	bulk = bulk_frozen(WE_WRITE);
	revoke_under(bulk);
	fences = start_fences(&other->key);
	assert_cancelled_behind(bulk, -EACCES, &fences);
}

Scenario(fence, behind_a_write_to_a_peer_that_is_dropped_never_applies)
{
	struct fences fences;
	struct bulk *bulk;

	need_target_to_serve();
	pair_open_with(SHORT_TIMEOUT, NULL);
	bulk = bulk_frozen(WE_WRITE);
	fences = start_fences(pair.key);
	assert_ends(bulk->outcome, -EHOSTDOWN);
	assert_surely_failed(&fences);

	target_resume(pair.target);
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
	assert_no_fence_applied();
}
