/* Anyone can send to a connectionless rail, and all of its peers share its receives. */
#include "endpoint.h"
#include "fault.h"
#include "impostor.h"

#define SECRET "secret=sesame " LONG_TIMEOUT

enum {
	/* Many times the receives of a rail, so that each that was not replaced would show. */
	FLOOD = 2000,
	/* The most that a rail receives. */
	PACKET = 16 * 1024,
};

static const struct record note = {
	.type = RECORD_SEND,
	.data = "12345678",
	.len = 8,
	.message = {.code = METHOD_NOTE, .total = 8},
};

/* It has a true token, by which to show at the end that the rail has been through all it sent. */
static struct impostor *start_stranger_with(const char *target_settings)
{
	struct impostor *stranger;

	if (!rails_are_connectionless())
		cr_skip_test("connected links have no datagrams");
	pair_open_with(SECRET, target_settings);
	stranger = impostor_welcomed(pair.target->shared->port, "sesame");
	stranger->endpoint = endpoint_connectionless(stranger->rail_port);
	return stranger;
}

static struct impostor *start_stranger(void)
{
	return start_stranger_with(SECRET);
}

static void assert_nothing_came_of_it(struct impostor *stranger)
{
	impostor_link(stranger, &stranger->token);
	assert_carries_data(pair.peer, pair.key);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_UP), 2);
	assert_equal(pair.target_journal->length, 2);
}

Scenario(datagrams, junk_is_ignored)
{
	struct impostor *stranger = start_stranger();
	uint8_t *junk = buffer_new(PACKET);
	uint64_t seed = 1;

	for (size_t i = 0; i < FLOOD; i++) {
		size_t len = i % 4 ? i % (8 * DATAGRAM_PREFIX_SIZE) : random_next(&seed) % PACKET;

		pattern_fill(junk, len, i);
		junk[0] = (uint8_t)(random_next(&seed) % (DATAGRAM_EMPTY + 2));
		junk[1] = (uint8_t)(random_next(&seed) % (2 * MAX_RAIL_NAME_SIZE));
		endpoint_send(stranger->endpoint, junk, len);
	}
	assert_nothing_came_of_it(stranger);
}

Scenario(datagrams, that_are_too_long_for_a_receive_are_ignored)
{
	struct impostor *stranger = start_stranger();
	uint8_t *junk = pattern_new(MIB, 1);

	for (size_t i = 0; i < 200; i++)
		endpoint_send(stranger->endpoint, junk, i % 50 ? PACKET + 1 + i : MIB);
	assert_nothing_came_of_it(stranger);
}

/* Each has one bit of a true token wrong, or is cut short. */
static void send_forged_requests(struct impostor *stranger, int port)
{
	struct sockaddr_in name = loopback_sockaddr(port);
	uint8_t token[LINK_TOKEN_SIZE];
	struct datagram request = {.type = DATAGRAM_REQUEST,
				   .name = (const uint8_t *)&name,
				   .name_len = sizeof(name),
				   .data = token};

	for (size_t i = 0; i < FLOOD; i++) {
		link_token_encode(token, &stranger->token);
		token[i % sizeof(token)] ^= 1;
		request.from = i;
		request.len = i % 8 ? sizeof(token) : i % sizeof(token);
		impostor_send_datagram(stranger, &request);
	}
}

/* Or a stranger could have the rail connect to anyone. */
Scenario(datagrams, forged_requests_get_no_answer)
{
	struct impostor *stranger = start_stranger();
	int port;
	int third_party = tcp_listen(&port);

	send_forged_requests(stranger, port);
	assert_nothing_came_of_it(stranger);
	assert_equal(is_readable(third_party), false);
}

Scenario(datagrams, a_true_token_is_not_spent_on_a_name_of_the_wrong_form)
{
	struct impostor *stranger = start_stranger();
	struct rail_name name = endpoint_name(stranger->endpoint);
	uint8_t token[LINK_TOKEN_SIZE];
	struct datagram request = {.type = DATAGRAM_REQUEST,
				   .from = UINT64_MAX,
				   .name = name.bytes,
				   .data = token,
				   .len = sizeof(token)};

	link_token_encode(token, &stranger->token);
	for (request.name_len = 0; request.name_len <= MAX_RAIL_NAME_SIZE; request.name_len++) {
		name.bytes[0] = request.name_len == name.len ? AF_UNIX : AF_INET;
		impostor_send_datagram(stranger, &request);
	}
	assert_nothing_came_of_it(stranger);
}

Scenario(datagrams, only_a_frame_with_its_links_number_counts)
{
	struct impostor *impostor = start_stranger();
	uint8_t frame[MAX_HANDSHAKE_SIZE];
	struct datagram forged = {.data = frame, .len = encode_frame(impostor, frame, &note)};

	impostor_link(impostor, &impostor->token);
	for (unsigned i = 0; i < 2 * 64; i++) {
		forged.type = i % 2 ? DATAGRAM_FRAME : DATAGRAM_EMPTY;
		forged.to = impostor->far_link ^ UINT64_C(1) << i / 2;
		impostor_send_datagram(impostor, &forged);
	}
	forged.to = impostor->far_link;
	forged.from = UINT64_MAX;
	forged.type = DATAGRAM_ACCEPT;
	impostor_send_datagram(impostor, &forged);

	/* The same frame again would be a breach, so none of those has counted. */
	impostor_send(impostor, frame, forged.len);
	impostor_send_record(impostor, &note);
	await_entry(pair.target_journal, ENTRY_MESSAGE, 1);
	assert_echoes(pair.rt, pair.peer);
	assert_equal(journal_count(pair.target_journal, ENTRY_MESSAGE), 2);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN), 0);
}

Scenario(datagrams, word_that_a_link_has_broken_drops_that_peer_alone)
{
	struct impostor *impostor = start_stranger();
	const struct entry *down;

	impostor_link(impostor, &impostor->token);
	impostor_send_datagram(
		impostor, &(struct datagram){.type = DATAGRAM_EMPTY, .to = impostor->far_link});
	down = await_entry(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
	assert_equal(down->peer.id, impostor->token.peer);
	assert_status(down->status, -ECONNRESET);
	assert_echoes(pair.rt, pair.peer);
}

Scenario(datagrams, parts_that_outgrow_a_frame_drop_that_peer_alone)
{
	struct impostor *impostor = start_stranger();
	struct datagram part = {
		.type = DATAGRAM_FRAME, .from = 1, .data = buffer_new(KIB), .len = KIB};

	impostor_link(impostor, &impostor->token);
	part.to = impostor->far_link;
	for (size_t sent = 0; sent <= PACKET; sent += part.len)
		impostor_send_datagram(impostor, &part);
	assert_equal(await_entry(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0)->peer.id,
		     impostor->token.peer);
	assert_carries_data(pair.peer, pair.key);
}

static bool is_dropped_despite_a_probe(struct impostor *impostor)
{
	uint8_t probe[FRAME_HEADER_SIZE];

	frame_header_encode(probe, &(struct frame_header){.lane = LANE_NONE, .flags = FRAME_PROBE});
	impostor_send(impostor, probe, sizeof(probe));
	turn_for_ms(20);
	return journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN) > 0;
}

/* As when the provider has reconnected. Nothing here waits on the peer, so it is not its silence.
 */
Scenario(datagrams, one_that_is_lost_ends_a_link_that_still_answers)
{
	struct impostor *impostor = start_stranger_with("secret=sesame peer_timeout_ms=3000");

	impostor_link(impostor, &impostor->token);
	impostor->datagrams++;
	turn_until(is_dropped_despite_a_probe(impostor_poll(impostor)));
	assert_status(await_entry(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0)->status,
		      -ECONNRESET);
	assert_echoes(pair.rt, pair.peer);
}
