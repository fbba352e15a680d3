/* An authenticated peer that puts malformed entries into its ring. */
#include <pthread.h>

#include "local.h"

/* The target's memory starts with a region between two guards, all filled with POISON. */
enum {
	REGION_AT = 16 * 1024,
	REGION = 4096,
	GUARDED = 2 * REGION_AT + REGION,
	PIECE = 64,
	MAX_READS = 256,
	RACES = 60,
};

static const uint8_t zeros[2 * REGION];

static const struct registration *open_guarded_region(void)
{
	open_local_pair(NO_RESCUE);
	memset(pair.target_memory, POISON, GUARDED);
	return target_register(REGION_AT, REGION, ALL_RIGHTS);
}

static void assert_guards_are_intact(void)
{
	assert_filled(pair.target_memory, REGION_AT, POISON);
	assert_filled(pair.target_memory + REGION_AT + REGION, REGION_AT, POISON);
}

static const struct journal_item *find_drop(const struct impostor *impostor)
{
	const struct journal_item *down;

	for (size_t i = 0; (down = journal_find(pair.target_journal, FABRT_EVENT_PEER_DOWN, i));
	     i++)
		if (down->peer.id == impostor->token.peer)
			return down;
	return NULL;
}

static void assert_is_dropped_alone(const struct impostor *impostor)
{
	turn_until(find_drop(impostor));
	assert_status(find_drop(impostor)->status, -EPROTO);
	turn_until(is_hung_up(impostor->control) && is_hung_up(impostor->local->socket));
	assert_echoes(pair.rt, pair.peer);
}

static void assert_is_not_dropped(const struct impostor *impostor)
{
	assert_echoes(pair.rt, pair.peer);
	assert_echoes(
		pair.rt,
		pair.peer); /* The event of a dropped peer comes a turn or two after its cause. */
	cr_assert_null(find_drop(impostor));
}

static struct ring_entry access_to(struct rail_key rkey, uint8_t kind, uint64_t offset, size_t len)
{
	struct ring_entry entry = {kind, true, .key = rkey.key, .address = rkey.address + offset};

	if (kind == KIND_READ) {
		entry.wanted = len;
	} else {
		entry.len = (uint32_t)len;
		entry.data = zeros;
	}
	return entry;
}

static const uint8_t *next_data(const struct impostor *impostor)
{
	return (const uint8_t *)next_entry_word(&impostor->local->remote, ENTRY_ALIGNMENT);
}

/* A control: without this test, the others could pass because the impostor gets everything
 * wrong. */
Scenario(entries, the_write_and_the_read_that_the_others_spoil_are_good)
{
	const struct registration *region = open_guarded_region();
	struct impostor *impostor = new_impostor();
	struct rail_key rkey = impostor_import_rkey(impostor, &region->key);
	struct ring_entry write = access_to(rkey, KIND_WRITE, REGION - PIECE, PIECE);
	struct ring_entry read = access_to(rkey, KIND_READ, REGION - PIECE, PIECE);
	_Atomic uint64_t *answer = next_entry_word(&impostor->local->remote, HEAD_AT);

	write.data = pattern_new(PIECE, 1);
	local_end_put(impostor->local, &write);
	turn_until(local_end_is_drained(impostor->local));
	assert_bytes(pair.target_memory + REGION_AT + REGION - PIECE, write.data, PIECE);
	local_end_put(impostor->local, &read);
	turn_until(*answer != 0);
	assert_equal((uint8_t)*answer, KIND_DATA);
	assert_equal(*answer >> 32, PIECE);
	assert_bytes(next_data(impostor), write.data, PIECE);
	assert_is_not_dropped(impostor);
	assert_guards_are_intact();
}

Scenario(entries, a_bad_head_drops_that_peer_alone)
{
	static const struct {
		const char *what;
		struct ring_entry entry;
	} spoilt[] = {
		{"the first unknown kind", {.kind = KIND_DATA + 1}},
		{"the last unknown kind", {.kind = UINT8_MAX}},
		{"a frame a byte past the ring's end", {KIND_FRAME, .len = MIN_RING - 7}},
		{"a frame of nearly 4 GiB", {KIND_FRAME, .len = UINT32_MAX - 100}},
		{"a frame past the receive", {KIND_FRAME, .len = FRAME_SMALL + 8}},
		{"a read with data past the ring's end", {KIND_READ, .len = MIN_RING}},
		{"data for no read", {KIND_DATA, .len = PIECE}},
		{"no data for no read", {.kind = KIND_DATA}},
	};

	open_local_pair(NO_RESCUE);
	for (size_t i = 0; i < LENGTH(spoilt); i++) {
		struct impostor *impostor = new_impostor();

		in_case("%s", spoilt[i].what);
		local_end_put(impostor->local, &spoilt[i].entry);
		assert_is_dropped_alone(impostor);
	}
}

Scenario(entries, a_write_that_fits_its_region_but_not_the_ring_drops_that_peer_alone)
{
	struct impostor *impostor;
	struct ring_entry write;

	open_guarded_region();
	impostor = new_impostor();
	write = access_to(impostor_import_rkey(impostor, pair.key), KIND_WRITE, 0, 0);
	write.len = (uint32_t)(MIN_RING - impostor->local->own.at - ENTRY_ALIGNMENT + 1);
	write.data = NULL;
	local_end_put(impostor->local, &write);
	assert_is_dropped_alone(impostor);
	assert_filled(pair.target_memory, GUARDED, POISON);
}

Scenario(entries, parts_that_add_up_to_more_than_a_receive_drop_that_peer_alone)
{
	const struct ring_entry part = {KIND_FRAME, .len = FRAME_SMALL / 2};
	struct impostor *impostor;

	open_local_pair(NO_RESCUE);
	impostor = new_impostor();
	local_end_put(impostor->local, &part);
	local_end_put(impostor->local, &part);
	assert_is_not_dropped(impostor);
	local_end_put(impostor->local, &(struct ring_entry){KIND_FRAME, .len = 1});
	assert_is_dropped_alone(impostor);
}

/* Nothing is written, and no data comes. */
static void assert_access_is_denied(struct impostor *impostor, struct ring_entry entry)
{
	local_end_put(impostor_poll(impostor)->local, &entry);
	assert_is_dropped_alone(impostor);
	cr_assert_neq((uint8_t)*next_entry_word(&impostor->local->remote, HEAD_AT), KIND_DATA);
	assert_filled(pair.target_memory, GUARDED, POISON);
}

Scenario(entries, an_access_out_of_bounds_drops_that_peer_alone)
{
	static const struct {
		const char *what;
		uint64_t offset;
		size_t len;
	} spoilt[] = {
		{"a byte past the end", REGION - PIECE + 1, PIECE},
		{"longer than the region", 0, REGION + 1},
		{"before the start", UINT64_MAX - PIECE, PIECE},
		{"an end that overflows", UINT64_MAX - PIECE / 2, PIECE},
		{"a start that fits in its low half", 4 * GIB, PIECE},
	};
	const struct registration *region = open_guarded_region();
	struct impostor *impostor;

	for (size_t i = 0; i < 2 * LENGTH(spoilt); i++) {
		in_case("%s: %s", i % 2 ? "a read" : "a write", spoilt[i / 2].what);
		impostor = new_impostor();
		assert_access_is_denied(impostor,
					access_to(impostor_import_rkey(impostor, &region->key),
						  i % 2 ? KIND_READ : KIND_WRITE,
						  spoilt[i / 2].offset, spoilt[i / 2].len));
	}
	in_case("a read whose length overflows");
	impostor = new_impostor();
	assert_access_is_denied(impostor, access_to(impostor_import_rkey(impostor, &region->key),
						    KIND_READ, 1, SIZE_MAX));
}

Scenario(entries, a_wrong_key_drops_that_peer_alone)
{
	const struct registration *region = open_guarded_region();

	for (unsigned kind = KIND_WRITE; kind <= KIND_READ; kind++) {
		struct impostor *impostor = new_impostor();
		struct rail_key rkey = impostor_import_rkey(impostor, &region->key);

		rkey.key ^= UINT64_C(1) << 63;
		assert_access_is_denied(impostor, access_to(rkey, (uint8_t)kind, 0, PIECE));
	}
}

Scenario(entries, a_missing_right_drops_that_peer_alone)
{
	open_guarded_region();
	for (unsigned kind = KIND_WRITE; kind <= KIND_READ; kind++) {
		uint32_t other_right = kind == KIND_WRITE ? FABRT_REMOTE_READ : FABRT_REMOTE_WRITE;
		const struct registration *region = target_register(REGION_AT, REGION, other_right);
		struct impostor *impostor = new_impostor();
		struct rail_key rkey = impostor_import_rkey(impostor, &region->key);

		assert_access_is_denied(impostor, access_to(rkey, (uint8_t)kind, 0, PIECE));
	}
}

/* Releases the rkey when the target revokes it, as a runtime would. */
static void deregister_under(struct impostor *impostor, const struct registration *region)
{
	struct range range = {.mem = region->mem};
	struct outcome *deregistered = start_call(METHOD_DEREGISTER, &range, sizeof(range));
	struct key key;

	assert_ok(key_decode(&region->key, &key));
	turn_until(impostor_poll(impostor)->answer.type == RECORD_RKEY_REVOKE);
	impostor_send_record(impostor,
			     &(struct record){.type = RECORD_RKEY_RELEASE, .id = key.mem});
	assert_ends(deregistered, 0);
}

Scenario(entries, a_revoked_key_drops_that_peer_alone)
{
	open_guarded_region();
	for (unsigned kind = KIND_WRITE; kind <= KIND_READ; kind++) {
		const struct registration *region = target_register(REGION_AT, REGION, ALL_RIGHTS);
		struct impostor *impostor = new_impostor();
		struct rail_key rkey = impostor_import_rkey(impostor, &region->key);
		struct ring_entry use = access_to(rkey, KIND_WRITE, 0, 0);

		local_end_put(impostor->local,
			      &use); /* In case the target remembers the last key. */
		turn_until(local_end_is_drained(impostor->local));
		deregister_under(impostor, region);
		assert_access_is_denied(impostor, access_to(rkey, (uint8_t)kind, 0, PIECE));
	}
}

/* No ring holds all of its data. */
static struct ring_entry endless_read(struct impostor *impostor)
{
	return access_to(impostor_import_rkey(impostor, pair.key), KIND_READ, 0, TARGET_MEMORY);
}

Scenario(entries, more_than_256_unanswered_reads_drop_that_peer_alone)
{
	struct impostor *impostor;
	struct ring_entry read;

	open_local_pair(NO_RESCUE);
	impostor = new_impostor();
	read = endless_read(impostor);
	for (int i = 0; i < MAX_READS; i++)
		local_end_put(impostor->local, &read);
	assert_is_not_dropped(impostor);
	local_end_put(impostor->local, &read);
	assert_is_dropped_alone(impostor);
}

Scenario(entries, a_count_of_taken_that_runs_ahead_or_back_drops_that_peer_alone)
{
	open_local_pair(NO_RESCUE);
	for (int i = 0; i < 3; i++) {
		struct impostor *impostor = new_impostor();
		const struct local_side *remote = &impostor->local->remote;
		struct ring_entry read = endless_read(impostor);

		in_case("case %d", i);
		local_end_put(impostor->local, &read);
		/* To have written so much, the target must have seen the count grow. */
		turn_until(impostor_poll(impostor)->local->remote.at > 2 * remote->capacity);
		local_end_set_taken(
			impostor->local,
			(uint64_t[]){0, remote->at + 2 * remote->capacity, UINT64_MAX}[i]);
		assert_is_dropped_alone(impostor);
	}
}

/* Starts a read by pair.rt from an impostor, and turns until the impostor must send the data. */
static struct impostor *owe_a_read(uint8_t *to, struct outcome *read)
{
	struct impostor *impostor = impostor_linked(fabrt_listen(pair.rt, "127.0.0.1:0"), "");
	uint8_t keys[RAIL_KEY_SIZE];
	struct record reply = {RECORD_RKEY_REPLY, .data = keys, .len = sizeof(keys),
			       .rkey_reply = {REGION, ALL_RIGHTS}};
	fabrt_peer_t peer = await_item(pair.events, FABRT_EVENT_PEER_UP, 1)->peer;

	assert_ok(fabrt_read(pair.rt, peer, to, 2 * PIECE, pair.key, 5, &read->op));
	turn_until(impostor_poll(impostor)->request.type == RECORD_RKEY_REQUEST);
	reply.id = impostor->request.id;
	rail_key_encode(keys, &(struct rail_key){.key = 77, .address = 1000});
	impostor_send_record(impostor, &reply);
	turn_until(impostor_poll(impostor)->local->read.wanted == 2 * PIECE);
	assert_equal(impostor->local->read.key, 77);
	assert_equal(impostor->local->read.address, 1005);
	return impostor;
}

Scenario(entries, more_data_than_was_read_lands_no_byte_too_many)
{
	struct ring_entry data = {KIND_DATA, .len = PIECE, .data = pattern_new(2 * PIECE, 1)};
	uint8_t *buffer = buffer_new(REGION);
	struct outcome *read = outcome_new();
	struct impostor *impostor;

	open_local_pair(NO_RESCUE " rma=native");
	impostor = owe_a_read(buffer, read);
	local_end_put(impostor->local, &data);
	data.len++;
	local_end_put(impostor->local, &data);
	assert_ends(read, -EPROTO);
	assert_bytes(buffer, data.data, PIECE);
	assert_filled(buffer + PIECE, REGION - PIECE, 0);
	assert_echoes(pair.rt, pair.peer);
}

/* A thread that keeps changing one word of an entry. */
struct meddler {
	_Atomic uint64_t *word;
	uint64_t good, bad;
	atomic_bool has_begun, must_end;
};

static void *meddle(void *arg)
{
	struct meddler *meddler = arg;

	while (!meddler->must_end) {
		for (int i = 0; i < 1000; i++)
			atomic_store_explicit(meddler->word, i % 2 ? meddler->good : meddler->bad,
					      memory_order_relaxed);
		meddler->has_begun = true;
	}
	return NULL;
}

/* The target may see either value, and so accept the write or drop the peer. Returns whether the
 * target has dropped the peer. */
static bool race(struct impostor *impostor, const struct ring_entry *write, size_t field,
		 uint64_t bad)
{
	struct local_end *end = impostor->local;
	struct meddler meddler = {.word = next_entry_word(&end->own, field), .bad = bad};
	pthread_t thread;

	turn_until(*word_of(&end->remote, SLEEP_AT) & WAKE_FOR_ENTRY);
	local_end_write(end, write);
	meddler.good = *meddler.word;
	assert_ok(-pthread_create(&thread, NULL, meddle, &meddler));
	turn_until(meddler.has_begun);
	local_end_wake(end, WAKE_FOR_ENTRY);
	turn_until(local_end_is_drained(end) || is_hung_up(end->socket));
	meddler.must_end = true;
	assert_ok(-pthread_join(thread, NULL));
	return !local_end_is_drained(end);
}

/* A wrong value that passed the check as the right one would lead into a guard. */
static uint64_t spoil(struct ring_entry write, size_t field, uint64_t guards_key)
{
	if (field == KEY_AT)
		return guards_key;
	if (field == ADDRESS_AT)
		return write.address + REGION;
	write.len += REGION;
	return head_of(&write);
}

static void assert_is_read_once(size_t field)
{
	const struct registration *region = open_guarded_region();
	const struct registration *guard = target_register(0, REGION_AT, FABRT_REMOTE_READ);

	for (int races = 0; races < RACES;) {
		struct impostor *impostor = new_impostor();
		uint64_t guards_key = impostor_import_rkey(impostor, &guard->key).key;
		struct rail_key rkey = impostor_import_rkey(impostor, &region->key);
		struct ring_entry write = access_to(rkey, KIND_WRITE, 0, PIECE);
		bool is_dropped = false;

		for (; races < RACES && !is_dropped; races++)
			is_dropped = race(impostor, &write, field, spoil(write, field, guards_key));
		if (is_dropped)
			assert_is_dropped_alone(impostor);
		assert_guards_are_intact();
	}
}

Scenario(races, a_length_that_keeps_changing_reaches_no_guard)
{
	assert_is_read_once(HEAD_AT);
}

Scenario(races, a_key_that_keeps_changing_reaches_no_guard)
{
	assert_is_read_once(KEY_AT);
}

Scenario(races, an_address_that_keeps_changing_reaches_no_guard)
{
	assert_is_read_once(ADDRESS_AT);
}
