/* Peers that request more answers than they consume, or send faster than the other side can
 * process. */
#include <sys/prctl.h>

#include "fault.h"
#include "impostor.h"

static void assert_grown_at_most(size_t before, size_t most)
{
	if (!is_sanitized())
		assert_at_most(private_memory(pair.target->pid), before + most);
}

/* Each frame of 8 KiB asks for 15 MiB. */
static void send_frame_of_reads(struct impostor *impostor)
{
	struct record read = {
		.type = RECORD_READ,
		.access = {.extent = MAX_READ_SIZE, .wanted = MAX_READ_SIZE},
	};
	size_t size = record_size(read.type, 0);
	uint8_t frame[FRAME_SMALL];
	size_t len;

	assert_ok(key_decode(pair.key, &read.access.key));
	for (len = encode_frame(impostor, frame, &read); len + size <= sizeof(frame); len += size)
		record_encode(frame + len, &read);
	impostor_send(impostor, frame, len);
}

static struct impostor *start_greedy_peer(void)
{
	struct impostor *impostor = impostor_linked(pair.target->shared->port, "");

	for (int i = 0; i < V1_CREDIT; i++)
		send_frame_of_reads(impostor);
	return impostor;
}

/* The impostor has used all its credits, and the server must return none. */
Scenario(floods, a_peer_that_never_takes_its_answers_cannot_grow_the_server)
{
	struct impostor *impostor;
	size_t before;

	/* The target inherits this. A huge page that is already resident would hide its growth. */
	assert_ok(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	pair_open_with(NULL, "queue_bytes=4194304 " LONG_TIMEOUT);
	await_every_link();
	before = private_memory(pair.target->pid);
	impostor = start_greedy_peer();
	turn_until(private_memory(pair.target->pid) > before + 3 * MIB);
	assert_does_not_spin(pair.target->pid);
	assert_echoes(pair.rt, pair.peer);
	assert_equal(impostor_poll(impostor)->frames_acked[LANE_REQUEST], 0);
	assert_grown_at_most(before, 6 * MIB);

	send_frame_of_reads(impostor);
	assert_status(await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0)->status, -EPROTO);
	assert_carries_data(pair.peer, pair.key);
}

Scenario(floods, a_peer_that_never_takes_its_answers_is_dropped_as_silent)
{
	const struct journal_item *down;
	struct impostor *impostor;

	pair_open_with(NULL, "queue_bytes=65536 " SHORT_TIMEOUT);
	impostor = start_greedy_peer();
	down = await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
	assert_status(down->status, -EHOSTDOWN);
	assert_equal(down->peer.id, impostor->token.peer);
	assert_echoes(pair.rt, pair.peer);
}

/* Keeps a peer's queue full until `count` operations have been submitted. */
struct flood {
	fabrt_t *rt;
	fabrt_peer_t peer;
	int (*submit)(const struct flood *flood);
	size_t count, submitted;
	struct tally *tally;
	uint8_t *data;
	fabrt_key_t key;
};

#define FLOOD_DATA (256 * KIB)

static struct flood *flood_new(fabrt_t *rt, fabrt_peer_t peer,
			       int (*submit)(const struct flood *flood), size_t count)
{
	struct flood *flood = buffer_new(sizeof(*flood));

	*flood = (struct flood){.rt = rt, .peer = peer, .submit = submit, .count = count};
	flood->tally = tally_new();
	flood->data = pattern_new(FLOOD_DATA, 1);
	return flood;
}

/* Whether all have ended. */
static bool flood_on(struct flood *flood)
{
	for (; flood->submitted < flood->count; flood->submitted++) {
		int rc = flood->submit(flood);

		if (rc == -EAGAIN)
			break;
		assert_ok(rc);
	}
	assert_ok(flood->tally->last_failure);
	return flood->tally->ended == flood->count;
}

static int send_note(const struct flood *flood)
{
	return fabrt_send(flood->rt, flood->peer, METHOD_NOTE, flood->data, 64 * KIB,
			  &flood->tally->op);
}

Scenario(floods, a_fast_sender_cannot_grow_a_slow_server_or_keep_others_waiting)
{
	struct flood *flood;
	fabrt_peer_t other;
	size_t before;

	/* On a busy host the round trip is long, and the server grants credit to match, as far as
	 * its buffer_bytes allows. The flood has 94 MiB. */
	pair_open_with(NULL, "buffer_bytes=16MiB");
	other = connect_now(pair.rt, pair.target->address);
	await_every_link();
	before = private_memory(pair.target->pid);
	pair.target->shared->watched_len =
		MIB; /* The handler computes a digest of this many bytes. */
	flood = flood_new(pair.rt, pair.peer, send_note, 1500);
	flood_on(flood);
	assert_echoes(pair.rt, other);
	assert_at_most(flood->tally->ended, flood->submitted - 1);

	turn_until((assert_grown_at_most(before, 8 * MIB), flood_on(flood)));
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), flood->count);
}

/* Calls and reads make the other side queue large answers, behind a full queue of its own. */
static int submit_any(const struct flood *flood)
{
	const fabrt_op_t *op = &flood->tally->op;
	uint64_t state = flood->submitted;
	size_t len = 1 + random_next(&state) % FLOOD_DATA;

	switch (random_next(&state) % 4) {
	case 0:
		return fabrt_call(flood->rt, flood->peer, METHOD_ECHO, flood->data, len, op);
	case 1:
		return fabrt_call(flood->rt, flood->peer, METHOD_ECHO, flood->data, len % 64, op);
	case 2:
		return fabrt_write(flood->rt, flood->peer, flood->data, len, &flood->key, 0, op);
	default:
		return fabrt_read(flood->rt, flood->peer, flood->data, len, &flood->key, 0, op);
	}
}

static void aim(struct flood *flood, const struct flood *at)
{
	fabrt_region_t region = {.addr = at->data, .len = FLOOD_DATA, .access = ALL_RIGHTS};
	fabrt_mem_t mem;

	assert_ok(fabrt_register(at->rt, &region, &mem));
	assert_ok(fabrt_key(at->rt, mem, &flood->key));
}

static bool both_flood_on(struct flood *one, struct flood *other)
{
	bool one_has_ended = flood_on(one);

	return flood_on(other) && one_has_ended;
}

static void assert_mutual_flood_ends(const char *settings)
{
	fabrt_t *client = runtime_open(settings);
	fabrt_t *server = runtime_open(settings);
	const char *address = loopback_address(fabrt_listen(server, "127.0.0.1:0"));
	struct flood *up = flood_new(client, connect_now(client, address), submit_any, 1500);
	fabrt_peer_t accepted = await_item(events_of(server), FABRT_EVENT_PEER_UP, 0)->peer;
	struct flood *down = flood_new(server, accepted, submit_any, up->count);
	uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS;

	in_case("%s", settings);
	aim(up, down);
	aim(down, up);
	while (!both_flood_on(up, down))
		turn_before(SOURCE_LINE(up), deadline_ms,
			    0); /* A wait in one runtime would delay the other. */
	assert_bytes(up->data, pattern_new(FLOOD_DATA, 1), FLOOD_DATA);
	assert_bytes(down->data, up->data, FLOOD_DATA);
}

Scenario(floods, two_peers_flooding_each_other_do_not_deadlock)
{
	assert_mutual_flood_ends("queue_bytes=4096");
	assert_mutual_flood_ends("queue_bytes=1048576 queue_ops=256");
}
